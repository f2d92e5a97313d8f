# Needs Node 20 or later and a C compiler. See ../docs/typescript.md for the targets.

BIN := node_modules/.bin
PEER := ../build/peers/node
PEER_SOURCE := ../conformance/peers/node
EXAMPLES := ../examples/node
PACKAGES := node_modules/.package-lock.json

.PHONY: build peer example test lint format prebuilds verify-reproducible verify-install test-runtimes

build: dist/index.js
	@node native/build.mjs

$(PACKAGES): package.json package-lock.json
	npm ci --no-audit --no-fund --loglevel=error
	@touch $@

# tsc leaves the output of a deleted source, which would be packed. The directories notice a deletion.
dist/index.js: src src/client src/sys $(wildcard src/*.ts src/*/*.ts) tsconfig.json $(PACKAGES)
	rm -rf dist
	$(BIN)/tsc
	@touch $@

peer: build
	@mkdir -p $(dir $(PEER))
	@printf '#!/bin/sh\nexec "%s" "%s" "$$@"\n' "$$(node -p process.execPath)" \
		"$$(cd $(PEER_SOURCE) && pwd)/peer.mjs" > $(PEER).$$$$ && \
		chmod +x $(PEER).$$$$ && mv $(PEER).$$$$ $(PEER)

# The link is what `npm install` would make there.
example: build
	@mkdir -p $(EXAMPLES)/ondemand/node_modules
	@ln -sfn ../../../../ts-addon $(EXAMPLES)/ondemand/node_modules/solosock
	$(BIN)/tsc --project $(EXAMPLES)/ondemand

# A test that fails may leave a server open, hence the forced exit. The timeout is for a
# whole file, and only there to end a hang.
test: example
	node --test --test-reporter=spec --test-force-exit --test-timeout=600000 test/*.test.mjs

# Biome reads nothing outside its own directory, so the peer and the examples have their own
# configurations, and types.mts is linted as a copy.
# `make compat` checks its types, which needs the release.
lint: example
	$(BIN)/tsc --project tsconfig.scripts.json
	$(BIN)/biome ci --error-on-warnings --colors=off .
	cd $(PEER_SOURCE) && "$(CURDIR)/$(BIN)/biome" ci --error-on-warnings --colors=off .
	cd $(EXAMPLES) && "$(CURDIR)/$(BIN)/biome" ci --error-on-warnings --colors=off .
	copy=$$(mktemp -d) && trap 'rm -r "$$copy"' EXIT && cp ../compat/types.mts $(PEER_SOURCE)/biome.json "$$copy" && \
		cd "$$copy" && "$(CURDIR)/$(BIN)/biome" ci --error-on-warnings --colors=off .
	$(CC) -std=c11 -O2 -Wall -Wextra -Werror -fsyntax-only -isystem node_modules/node-api-headers/include native/*.c
	cmp LICENSE ../LICENSE

format: $(PACKAGES)
	$(BIN)/biome check --write .
	cd $(PEER_SOURCE) && "$(CURDIR)/$(BIN)/biome" check --write .
	cd $(EXAMPLES) && "$(CURDIR)/$(BIN)/biome" check --write .

prebuilds: dist/index.js
	node native/build.mjs --all

verify-reproducible: dist/index.js
	scripts/verify-reproducible.sh

verify-install test-runtimes: example
	scripts/$@.sh
