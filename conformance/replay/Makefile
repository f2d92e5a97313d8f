BUILD := $(abspath ../../build)

SEED ?= 1
# RUN selects tests, as `go test -run` does. TRACE replays one trace and nothing else.
RUN ?= $(if $(TRACE),^TestReplay$$)
TRACES := $(BUILD)/traces/$(SEED)

.PHONY: verify peers

# The tests print their figures, which `go test` shows only for the current directory.
verify: peers $(TRACES)/done
	go test -count=1 -timeout=30m -run='$(RUN)' -peers="$(BUILD)/peers" -traces="$(TRACES)" -seed=$(SEED) -trace='$(TRACE)'

peers:
	$(MAKE) -C .. peers
	$(MAKE) -C ../../ts-addon peer
	$(MAKE) -C ../../rust peer

$(TRACES)/done: $(wildcard ../../spec/*.qnt) ../../spec/Makefile ../../spec/package-lock.json
	$(MAKE) -C ../../spec -j2 traces SEED=$(SEED) OUT="$(TRACES)"
	touch "$@"
