PEERS := $(abspath ../build/peers)

.PHONY: peers

# The peers written in Go. `go build` leaves an up-to-date file alone.
peers:
	go build -buildvcs=false -o "$(PEERS)/" ./peers/go ./peers/lockfree
