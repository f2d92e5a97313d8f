TOOLS := $(abspath ../ts-addon/node_modules/.bin)
PACKAGES := node/node_modules/.package-lock.json

.PHONY: bench lint

# ONLY picks benchmarks by name, as in ONLY='open accept'.
bench: $(PACKAGES)
	$(MAKE) -C ../ts-addon peer
	cd ../rust && cargo build --quiet --locked --release --workspace --bins --target-dir target
	go run . -node ../build/peers/node -rust ../rust/target/release/solosock-peer $(ONLY)

lint: $(PACKAGES)
	$(MAKE) -C ../ts-addon build
	cd node && "$(TOOLS)/biome" ci --error-on-warnings --colors=off . && "$(TOOLS)/tsc"

$(PACKAGES): node/package-lock.json
	cd node && npm ci --ignore-scripts --no-audit --no-fund
