# CONTRIBUTING.md says what each target needs.

# Go builds the linters, outside this module.
ACTIONLINT := go run github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
# This one is installed, because under another GOOS `go run` would build it for that system.
# The build takes minutes, so GOLANGCI may name a ready one, as it does in .ci/run.
GOLANGCI_VERSION := 2.12.2
GOLANGCI_SOURCE := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_VERSION)
GOLANGCI := "$(CURDIR)/build/golangci-lint"
# Its cache holds findings under absolute paths, and it reads //nolint from those paths.
# So a checkout must not inherit the cache of another, or its own from before a move.
export GOLANGCI_LINT_CACHE := $(CURDIR)/build/golangci-cache$(CURDIR)

# The race detector needs a C compiler, and by default sleeps for a second at exit.
export RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
export GORACE := atexit_sleep_ms=0

MODULES := . bench conformance/recipes examples/grpc
# go.mod keeps these packages out of ./..., so they are named one by one.
CONFORMANCE = $(sort $(dir $(addprefix ./,$(shell git ls-files -co --exclude-standard 'conformance/*.go' ':!conformance/recipes'))))
SUPPORTED := linux/arm64 linux/386 darwin/arm64 freebsd/amd64 openbsd/amd64 netbsd/amd64 windows/amd64
UNSUPPORTED := plan9/amd64 illumos/amd64 js/wasm

.PHONY: test test-go test-unit test-size test-grpc test-ts test-rust test-suite test-suite-run test-suite-skip \
	test-verdict test-servers test-wine test-guests test-mutants \
	fuzz peers lint lint-go cross compat verify verify-install verify-reproducible prebuilds soak stress bench

test: test-unit test-size test-grpc test-ts test-rust test-suite test-verdict test-servers

test-go: test-unit
	$(MAKE) -C conformance test-go

test-unit:
	go test $(RACE) -count=1 -p 8 $(GOTESTFLAGS) ./...

test-grpc:
	cd examples/grpc && go test -count=1 ./...

# Building comes first and once, so that make -j is safe.
peers:
	$(MAKE) -C conformance all-peers

test-ts: peers
	$(MAKE) -C ts-addon test

test-rust: peers
	$(MAKE) -C rust test

# The suite's cases take turns and mostly wait, so it comes in two halves for make -j:
# the cases that a pattern picks, and everything else.
test-suite: test-suite-run test-suite-skip

test-suite-run test-suite-skip: test-suite-%: peers
	$(MAKE) -C conformance test TESTFLAGS="-$* 'TestSuite\b/^[A-O]'"

test-verdict: peers
	$(MAKE) -C conformance test-verdict

test-servers: peers
	$(MAKE) -C conformance/servers test

test-wine:
	scripts/test-wine

test-guests:
	guests/run $(ONLY)

test-size:
	scripts/test-size

test-mutants:
	go run ./tools/mutants

fuzz:
	go test -run '^$$' -fuzz FuzzParse -fuzztime 50000x ./internal/record

lint: lint-go
	$(MAKE) -C ts-addon lint
	$(MAKE) -C rust lint
	$(MAKE) -C spec lint
	$(MAKE) -C bench lint
	$(MAKE) -C conformance/recipes lint
	$(MAKE) -C examples/python lint
	$(ACTIONLINT) .github/workflows/*.yml
	$(if $(shell command -v shellcheck),shellcheck -x -P SCRIPTDIR $$(git grep -lE '^#!/.*sh$$'),@echo 'shellcheck is not installed: the shell scripts were not linted')

lint-go:
	@! gofmt -l $$(git ls-files -co --exclude-standard '*.go') | sed 's/^/needs gofmt: /' | grep .
	$(if $(filter file,$(origin GOLANGCI)),GOBIN="$(CURDIR)/build" go install $(GOLANGCI_SOURCE))
	for module in $(MODULES); do (cd $$module && go vet ./... && $(GOLANGCI) run) || exit; done
	go vet $(CONFORMANCE)
	$(GOLANGCI) run $(CONFORMANCE)
	for os in darwin windows; do GOOS=$$os $(GOLANGCI) run || exit; done

cross:
	for t in $(SUPPORTED); do echo $$t; CGO_ENABLED=0 GOOS=$${t%/*} GOARCH=$${t#*/} go vet ./... || exit; done
	for t in $(UNSUPPORTED); do echo $$t; CGO_ENABLED=0 GOOS=$${t%/*} GOARCH=$${t#*/} go build . ./client ./cmd/... || exit; done
	GOOS=darwin go vet ./conformance ./conformance/cmd/solosock-verdict
	GOOS=linux GOARCH=arm64 go vet ./conformance/cmd/solosock-verdict

compat:
	compat/run

verify:
	$(MAKE) -C spec verify
	$(MAKE) -C conformance/replay verify

verify-install:
	scripts/verify-install
	$(MAKE) -C ts-addon verify-install
	$(MAKE) -C rust verify-install

verify-reproducible prebuilds:
	$(MAKE) -C ts-addon $@

soak:
	$(MAKE) -C conformance soak

stress:
	scripts/stress

bench:
	$(MAKE) -C bench bench
