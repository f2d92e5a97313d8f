package conformance

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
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
	ended      bool
}

// Starting a runtime costs far more than most cases do, so peers are used again.
var idle = struct {
	sync.Mutex
	peers map[implementation][]*peer.Peer
}{peers: map[implementation][]*peer.Peer{}}

// start returns an instance that holds nothing, and greets its clients with name.
func (impl implementation) start(t *testing.T, name string) *instance {
	t.Helper()
	in := &instance{t: t, name: name}
	idle.Lock()
	if spare := idle.peers[impl]; len(spare) > 0 {
		in.Peer, idle.peers[impl] = spare[0], spare[1:]
	}
	idle.Unlock()
	if in.Peer == nil {
		in.Peer = impl.launch(t, setting{})
	}
	t.Cleanup(func() {
		if in.ended || in.unanswered > 0 || t.Failed() {
			in.finish()
			return
		}
		in.call(peer.Close())
		in.call(peer.Unlock())
		idle.Lock()
		defer idle.Unlock()
		idle.peers[impl] = append(idle.peers[impl], in.Peer)
	})
	return in
}

func endIdlePeers() (err error) {
	for _, spare := range idle.peers {
		for _, p := range spare {
			err = errors.Join(err, p.End())
		}
	}
	return err
}

// A setting is the surroundings that a peer starts in.
type setting struct {
	prelude string // shell commands, each followed by &&
	adjust  func(*exec.Cmd)
}

// startIn is start with a new process, which no other test will get.
func (impl implementation) startIn(t *testing.T, name string, s setting) *instance {
	t.Helper()
	in := &instance{Peer: impl.launch(t, s), t: t, name: name}
	t.Cleanup(in.finish)
	return in
}

func (impl implementation) launch(t *testing.T, s setting) *peer.Peer {
	t.Helper()
	p, err := peer.Start([]string{"sh", "-c", s.prelude + " exec " + impl.command}, func(cmd *exec.Cmd) {
		// A peer that took its host name from here would be caught out.
		cmd.Env = append(os.Environ(), "HOSTNAME=not-the-host")
		if s.adjust != nil {
			s.adjust(cmd)
		}
	})
	check(t, err)
	return p
}

func (in *instance) finish() {
	if in.t.Failed() {
		in.kill() // it may be stopped
	} else if !in.ended {
		in.end()
	}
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
	in.unanswered++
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

// staysQuiet sits through the protocol's timers, and fails on a reply to op.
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

func (in *instance) refuses(r peer.Request, want refusal) peer.Reply {
	in.t.Helper()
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
