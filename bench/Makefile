TOOLS := $(abspath ../ts-addon/node_modules/.bin)
TARGET := $(abspath ../rust/target)
PACKAGES := node/node_modules/.package-lock.json

.PHONY: bench lint

# ONLY picks benchmarks by name, as in ONLY='open accept'.
bench: $(PACKAGES)
	$(MAKE) -C ../ts-addon peer
	cd ../rust && cargo build --quiet --locked --release --workspace --bins --target-dir $(TARGET)
	cd rust && cargo build --quiet --locked --release --target-dir $(TARGET)
	go run . -node ../build/peers/node -rust $(TARGET)/release/solosock-peer \
		-rust-standby $(TARGET)/release/solosock-standby $(ONLY)

lint: $(PACKAGES)
	$(MAKE) -C ../ts-addon build
	cd node && "$(TOOLS)/biome" ci --error-on-warnings --colors=off . && "$(TOOLS)/tsc"
	cd rust && cargo fmt --check && cargo clippy --quiet --locked --target-dir $(TARGET) -- -D warnings

$(PACKAGES): node/package-lock.json
	cd node && npm ci --ignore-scripts --no-audit --no-fund
