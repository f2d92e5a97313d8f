SEED ?= 1
# The percentage of the tour that `verify` replays.
SHARE ?= 4
# The same for the tours of the queue, Guard and the handover.
MODEL_SHARE ?= 1
# PEER is the command of somebody else's peer, to be replayed in place of ours.
export PEER
# RUN selects tests, as `go test -run` does. TRACE or WALK replays that one and nothing else.
RUN ?= $(if $(TRACE)$(PEER),^TestReplay$$,$(if $(WALK),^TestModel(Queue|Guard|Handover)$$))

ROOT := ../..
GRAPH_DIR := build/graphs
TRACE_DIR := build/traces/$(SEED)
MODELS := listener handover queue guard
SPEC := $(wildcard $(ROOT)/spec/*.qnt) $(ROOT)/spec/Makefile $(ROOT)/spec/package-lock.json

.PHONY: verify verify-whole peers exports

# The tests print their figures, which `go test` shows only when it is given no package.
verify: $(if $(PEER),,peers)
	$(MAKE) -C $(ROOT)/spec node_modules/.package-lock.json
	$(MAKE) --no-print-directory -j2 exports
	go test -count=1 -timeout=2h -run='$(RUN)' -peers=$(ROOT)/build/peers -peer="$$PEER" \
		-graphs=$(ROOT)/$(GRAPH_DIR) -traces=$(ROOT)/$(TRACE_DIR) -seed=$(SEED) -share=$(SHARE) -only='$(TRACE)' \
		-model-share=$(MODEL_SHARE) -model-walk='$(WALK)'

verify-whole:
	$(MAKE) --no-print-directory verify SHARE=100 MODEL_SHARE=10

peers:
	$(MAKE) -C $(ROOT)/conformance peers
	$(MAKE) -C $(ROOT)/ts-addon peer
	$(MAKE) -C $(ROOT)/rust peer

exports: $(patsubst %,$(ROOT)/$(GRAPH_DIR)/%.done,$(if $(PEER),listener,$(MODELS))) $(ROOT)/$(TRACE_DIR)/done

$(ROOT)/$(GRAPH_DIR)/%.done: $(SPEC)
	$(MAKE) -C $(ROOT)/spec graph-$* OUT=../$(GRAPH_DIR)
	touch $@

$(ROOT)/$(TRACE_DIR)/done: $(SPEC)
	$(MAKE) -C $(ROOT)/spec traces SEED=$(SEED) OUT=../$(TRACE_DIR)
	touch $@
