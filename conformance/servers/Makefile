# RESTARTS is how many times each server is replaced. RUN selects tests, as `go test -run` does.
RESTARTS ?= 10

ROOT := ../..

.PHONY: test servers

# TESTFLAGS=-v shows the figures.
test: servers
	go test -count=1 -timeout=30m -run='$(RUN)' -restarts=$(RESTARTS) $(TESTFLAGS) \
		-server 'hello=$(ROOT)/build/servers/hello -replace PATH' \
		-server 'node=node $(ROOT)/examples/node/hello.mjs PATH --replace' \
		-server 'axum=$(ROOT)/rust/target/debug/examples/axum PATH --replace'

servers:
	go -C $(ROOT) build -buildvcs=false -o build/servers/ ./examples/hello
	$(MAKE) -C $(ROOT)/ts-addon build
	$(MAKE) -C $(ROOT)/rust peer
