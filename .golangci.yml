version: "2"
linters:
  default: standard
  enable: [copyloopvar, errorlint, misspell, nolintlint, unconvert, usestdlibvars]
  exclusions:
    # A deferred Close has nobody to report to.
    presets: [std-error-handling]
  settings:
    nolintlint:
      allow-unused: true # some apply on other systems only
      require-explanation: true
      require-specific: true
