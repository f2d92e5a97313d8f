# PROFILE=release builds an optimised peer, for benchmarks.
PROFILE ?= dev

# Cargo rebuilds a dependency for each set of features, so every target asks for the same.
ALL := --locked --workspace --all-features
OUT := target/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))
export CARGO_TARGET_DIR := $(CURDIR)/target

.PHONY: peer test lint verify-install

peer:
	cargo build --quiet $(ALL) --profile $(PROFILE) --bins --examples
	@mkdir -p ../build/peers
	@cmp -s $(OUT)/solosock-peer ../build/peers/rust || \
		{ cp $(OUT)/solosock-peer ../build/peers/.rust.$$$$ && mv ../build/peers/.rust.$$$$ ../build/peers/rust; }

test:
	cargo test --quiet $(ALL)

lint:
	cargo fmt --all --check
	cargo clippy --quiet $(ALL) --all-targets -- -D warnings
	cargo clippy --quiet --locked --lib -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --quiet $(ALL) --no-deps

verify-install:
	./verify-install.sh
