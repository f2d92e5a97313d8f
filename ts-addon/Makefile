# Needs Node 20 or later and a C compiler. See ../docs/typescript.md for the targets.

BIN := node_modules/.bin
PEER := ../build/peers/node
PACKAGES := node_modules/.package-lock.json

.PHONY: build peer

build: dist/index.js
	@node native/build.mjs

$(PACKAGES): package.json package-lock.json
	npm ci --no-audit --no-fund --loglevel=error
	@touch $@

dist/index.js: $(wildcard src/*.ts) tsconfig.json $(PACKAGES)
	$(BIN)/tsc
	@touch $@

peer: build
	@mkdir -p $(dir $(PEER))
	@printf '#!/bin/sh\nexec "%s" "%s" "$$@"\n' "$$(node -p process.execPath)" \
		"$$(cd ../conformance/peers/node && pwd)/peer.mjs" > $(PEER).$$$$ && \
		chmod +x $(PEER).$$$$ && mv $(PEER).$$$$ $(PEER)
