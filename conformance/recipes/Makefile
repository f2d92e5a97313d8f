ROOT := ../..
TOOLS := $(abspath $(ROOT)/ts-addon/node_modules/.bin)
PACKAGES := lockfile/node_modules/.package-lock.json

.PHONY: daemons lint

daemons: $(PACKAGES)
	go build -buildvcs=false -o $(ROOT)/build/recipes/ ./...

lint: $(PACKAGES)
	$(MAKE) -C $(ROOT)/ts-addon build
	cd lockfile && "$(TOOLS)/biome" ci --error-on-warnings --colors=off . && "$(TOOLS)/tsc"

$(PACKAGES): lockfile/package-lock.json
	cd lockfile && npm ci --ignore-scripts --no-audit --no-fund
