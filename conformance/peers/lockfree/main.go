// Command lockfree is a peer that is wrong on purpose. It probes, unlinks and binds
// as the protocol says, but takes no lock, which is what most daemons do. The checks
// in this directory are run against it to show that they can fail.
//
// It knows open, close, and a wait that simply retries.
package main

import (
	"errors"
	"flag"
	"log"
	"net"
	"time"

	"github.com/solosock/solosock/conformance/internal/peer"
	"github.com/solosock/solosock/conformance/internal/serve"
)

var gate = flag.String("gate", "", "stand in for an unlucky scheduler: between probe and unlink, wait for a byte from this `socket`")

func main() {
	flag.Parse()
	var current *listener
	serve.Requests(nil, func(r peer.Request) {
		var reply peer.Reply
		var err error
		switch {
		case r.Op == "open" || r.Op == "wait":
			var ln *listener
			if ln, err = retry(r); err == nil {
				current, reply.ReplacedStale = ln, ln.replacedStale
			}
		case r.Op == "close" && current != nil:
			err = current.close()
		default:
			err = refusal{"peer", "cannot " + r.Op}
		}
		reply.OK = err == nil
		if refused := (refusal{}); errors.As(err, &refused) {
			reply.Code, reply.Message = refused.code, refused.message
		}
		serve.Reply(r.Op, reply)
	})
	if current != nil {
		if err := current.close(); err != nil {
			log.Fatal(err)
		}
	}
}

// retry opens, and goes on trying for as long as the request allows.
func retry(r peer.Request) (*listener, error) {
	deadline := time.Now()
	if r.TimeoutMs != nil {
		deadline = deadline.Add(time.Duration(*r.TimeoutMs) * time.Millisecond)
	}
	for {
		ln, err := open(r)
		if !errors.Is(err, live(*r.Path)) || time.Now().After(deadline) {
			return ln, err
		}
		time.Sleep(time.Millisecond)
	}
}

// passGate blocks until the gate, if there is one, lets us through. Calling done
// tells it that our open has ended.
func passGate() (done func()) {
	if *gate == "" {
		return func() {}
	}
	conn, err := net.Dial("unix", *gate)
	if err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	if err != nil {
		log.Fatal(err)
	}
	return func() { _ = conn.Close() }
}
