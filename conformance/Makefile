PEERS := ../build/peers
BUILD := go build -buildvcs=false
# -count=1, because Go's test cache knows nothing of the peers.
SUITE := go test -count=1 . $(TESTFLAGS)
ALL := -peer go=$(PEERS)/go -peer node=$(PEERS)/node -peer rust=$(PEERS)/rust

CHANGES ?= 4000
SEED ?= 0

.PHONY: peers all-peers test test-go test-verdict check soak

peers:
	$(BUILD) -o $(PEERS)/ ./peers/go ./peers/lockfree

all-peers: peers
	$(MAKE) -C ../ts-addon peer
	$(MAKE) -C ../rust peer

test: all-peers
	$(SUITE) $(ALL)

# By default the race detector sleeps for a second at every exit.
test-go: peers
	$(BUILD) $(RACE) -o $(PEERS)/go-race ./peers/go
	GORACE=atexit_sleep_ms=0 $(SUITE) -peer go=$(PEERS)/go-race

test-verdict: all-peers
	$(BUILD) -o ../build/ ./cmd/solosock-verdict
	$(BUILD) -o $(PEERS)/ ./peers/modest
	$(MAKE) -C recipes daemons
	go test -count=1 -parallel 4 ./cmd/solosock-verdict $(TESTFLAGS)

# Somebody else's implementation, alone and against Go's.
check:
	$(if $(PEER),,$(error give the peer's command, as in PEER='python3 /src/peer.py'))
	$(BUILD) -o ../build/ ./cmd/solosock-verdict
	../build/solosock-verdict --peer "$$PEER"

# The lock-free peer goes first: a soak that cannot catch it proves nothing.
soak: all-peers
	$(BUILD) -o ../build/soak ./soak
	../build/soak -seed $(SEED) -changes 100000 -limit 5m -plain -expect-violation -peer lockfree=$(PEERS)/lockfree
	../build/soak -seed $(SEED) -changes $(CHANGES) $(SOAKFLAGS) $(ALL)
