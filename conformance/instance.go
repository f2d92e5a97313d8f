package conformance

import (
	"fmt"
	"testing"
	"time"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// An instance is a peer in the hands of one test, which its mistakes fail.
type instance struct {
	*peer.Peer
	t          *testing.T
	name       string
	unanswered int
	moved      bool // to another directory
	ended      bool
}

func (in *instance) kill() {
	in.ended = true
	in.Kill()
}

func (in *instance) end() {
	in.t.Helper()
	in.ended = true
	check(in.t, in.End())
}

// meanwhile runs f with the instance stopped, so that it sees f's steps as one.
func (in *instance) meanwhile(f func()) {
	in.t.Helper()
	check(in.t, in.Stop())
	f()
	check(in.t, in.Continue())
}

func (in *instance) send(r peer.Request) {
	in.t.Helper()
	needClaims(in.t, r.Needs()...)
	in.unanswered++
	in.moved = in.moved || r.Op == "chdir"
	check(in.t, in.Send(r))
}

func (in *instance) await(op string) peer.Reply {
	in.t.Helper()
	reply, err := in.Await(op)
	check(in.t, err)
	in.unanswered--
	return reply
}

func (in *instance) answered(op string) bool { return len(in.Replies(op)) > 0 }

// staysQuiet fails on a reply to op within the longest of the protocol's intervals. It
// is for a guard, or a waiter with no ticket, whose rounds leave no trace on disk.
func (in *instance) staysQuiet(op string) {
	in.t.Helper()
	select {
	case reply := <-in.Replies(op):
		in.t.Fatalf("%s should have carried on, but replied %v", in.name, reply)
	case <-time.After(outlast):
	}
}

func (in *instance) call(r peer.Request) peer.Reply {
	in.t.Helper()
	in.send(r)
	return in.await(r.Op)
}

// succeeds awaits the reply to op, which must not be a refusal.
func (in *instance) succeeds(op string) peer.Reply {
	in.t.Helper()
	reply := in.await(op)
	if !reply.OK {
		in.t.Fatalf("%s could not %s: %s: %s", in.name, op, reply.Code, reply.Message)
	}
	return reply
}

func (in *instance) must(r peer.Request) peer.Reply {
	in.t.Helper()
	in.send(r)
	return in.succeeds(r.Op)
}

// refuses leaves out a request that is not claimed. A refusal changes nothing, so the case can go on.
func (in *instance) refuses(r peer.Request, want refusal) peer.Reply {
	in.t.Helper()
	if !claimed(r.Needs()...) {
		return peer.Reply{}
	}
	reply := in.call(r)
	want.match(in.t, fmt.Sprint(in.name, ", asked ", r), reply)
	return reply
}

// opens requires that the instance gets path and answers there.
func (in *instance) opens(path string) peer.Reply {
	in.t.Helper()
	reply := in.must(peer.Open(path, in.name))
	in.serves(path)
	return reply
}

func (in *instance) cannotOpen(path string, want refusal) peer.Reply {
	in.t.Helper()
	return in.refuses(peer.Open(path, in.name), want)
}

func (in *instance) serves(path string) {
	in.t.Helper()
	check(in.t, in.reachable(path))
}

func (in *instance) reachable(path string) error {
	who, err := peer.Who(path)
	if err != nil {
		return fmt.Errorf("%s does not answer: %w", in.name, err)
	}
	if who != in.name {
		return fmt.Errorf("%s answers at %s in place of %s", who, path, in.name)
	}
	return nil
}

// client returns a connection that the instance has accepted.
func (in *instance) client(path string) *peer.Client {
	in.t.Helper()
	c := dial(in.t, path)
	who, err := c.ReadLine()
	check(in.t, err)
	equal(in.t, "server", who, in.name)
	return c
}

func dial(t *testing.T, path string) *peer.Client {
	t.Helper()
	c, err := peer.Dial(path)
	check(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}
