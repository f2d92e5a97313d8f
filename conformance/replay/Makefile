SEED ?= 1
# RUN selects tests, as `go test -run` does. TRACE replays one trace and nothing else.
RUN ?= $(if $(TRACE),^TestReplay$$)

ROOT := ../..
TRACE_DIR := build/traces/$(SEED)

.PHONY: verify peers

# The tests print their figures, which `go test` shows only when it is given no package.
verify: peers $(ROOT)/$(TRACE_DIR)/done
	go test -count=1 -timeout=30m -run='$(RUN)' \
		-peers=$(ROOT)/build/peers -traces=$(ROOT)/$(TRACE_DIR) -seed=$(SEED) -only='$(TRACE)'

peers:
	$(MAKE) -C $(ROOT)/conformance peers
	$(MAKE) -C $(ROOT)/ts-addon peer
	$(MAKE) -C $(ROOT)/rust peer

$(ROOT)/$(TRACE_DIR)/done: $(wildcard $(ROOT)/spec/*.qnt) $(ROOT)/spec/Makefile $(ROOT)/spec/package-lock.json
	$(MAKE) -C $(ROOT)/spec -j2 traces SEED=$(SEED) OUT=../$(TRACE_DIR)
	touch $@
