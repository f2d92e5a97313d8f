//go:build linux && (amd64 || arm64)

package stage

import (
	"errors"
	"fmt"
	"os/exec"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
	"github.com/solosock/solosock/conformance/internal/trap"
)

// An Instance is a peer that moves only when it is told to. Every method returns
// once the peer has come to rest, so its last call has taken effect.
type Instance struct {
	// At is the call before which it is paused, or nil if its request has ended.
	At *Call
	// Reply is the reply to its latest request, once At is nil.
	Reply peer.Reply
	// Calls lists the calls of that request so far, At included.
	Calls []*Call

	peer   *peer.Peer
	trap   *trap.Trap
	op     string
	paused chan *Call
	idle   map[int]string // its descriptors before any request
	ending bool           // Abandon was called
	// guardEnds is set while a close has a guard's reply coming, as well as its own.
	guardEnds bool

	mu    sync.Mutex
	names classifier
	free  bool // calls are no longer paused
	deaf  bool // it is shown no client
}

// Start runs the peer program and waits for its greeting.
func Start(program string) (*Instance, error) {
	// Each thread can have a call paused, and none may keep the others' from being seen.
	in := &Instance{paused: make(chan *Call, 64)}
	var err error
	if in.trap, err = trap.New(in.intercept); err != nil {
		return nil, err
	}
	if in.peer, err = peer.Start(in.trap.Command(program), withoutCertificates); err != nil {
		return nil, errors.Join(err, in.trap.Close())
	}
	in.idle = descriptors(in.PID(), isSocket)
	return in, nil
}

// withoutCertificates halves Node's start where the environment gives it a bundle to parse.
func withoutCertificates(cmd *exec.Cmd) { cmd.Env = append(cmd.Environ(), "NODE_EXTRA_CA_CERTS=") }

// PID returns the peer's process number.
func (in *Instance) PID() int { return in.peer.HostPID() }

func (in *Instance) intercept(c *trap.Call) {
	in.mu.Lock()
	step, main := in.names.classify(c)
	free, deaf := in.free, in.deaf
	in.mu.Unlock()
	if deaf && step == "" && c.Op == trap.Accept {
		_ = c.Fail(unix.EAGAIN) // this fails only if the peer was killed
		return
	}
	if step == "" || free {
		_ = c.Continue() // this fails only if the peer was killed
		return
	}
	in.paused <- &Call{Call: c, Step: step, Main: main}
}

// Begin sends a request and pauses the peer before its first call.
func (in *Instance) Begin(r peer.Request) error {
	if in.At != nil {
		return fmt.Errorf("cannot begin %s while paused at %s", r, in.At)
	}
	in.mu.Lock()
	if r.Path != nil {
		in.names = classifier{pid: in.PID(), path: *r.Path}
	}
	in.names.request = r.Op
	if r.Op == "guard" {
		in.names.guard.running, in.names.guard.serving = true, in.names.server
	}
	in.mu.Unlock()
	in.op, in.Calls, in.Reply = r.Op, nil, peer.Reply{}
	if err := in.peer.Send(r); err != nil {
		return err
	}
	return in.rest()
}

// Run lets the paused call run.
func (in *Instance) Run() error { return in.Fail(0) }

// Fail makes the paused call return errno, or lets it run if that is 0.
func (in *Instance) Fail(errno unix.Errno) error {
	c := in.At
	if c == nil {
		return fmt.Errorf("no call is paused: the request ended with %s", in.Reply)
	}
	in.mu.Lock()
	in.names.answered(c, errno)
	in.mu.Unlock()
	var err error
	if errno == 0 {
		err = c.Continue()
	} else {
		err = c.Fail(errno)
	}
	if err != nil {
		return fmt.Errorf("answering %s: %w", c, err)
	}
	return in.rest()
}

// RunUntil runs calls until stop accepts the paused one, or the request ends.
func (in *Instance) RunUntil(stop func(*Call) bool) error {
	for in.At != nil && !stop(in.At) {
		if err := in.Run(); err != nil {
			return err
		}
	}
	return nil
}

// Finish runs the request to its end.
func (in *Instance) Finish() error { return in.RunUntil(func(*Call) bool { return false }) }

// Abandon ends the peer's input, so that it gives up its wait and exits. It notices in its
// own time, and its calls are paused as before. Once it has exited, it is Dead.
func (in *Instance) Abandon() {
	in.ending, in.op = true, ""
	go in.peer.End() //nolint:errcheck // the conformance suite judges how a peer ends
}

// Abandoned reports whether Abandon was called.
func (in *Instance) Abandoned() bool { return in.ending }

// Deafen makes the peer's accepts find no client from now on, so that clients stay queued.
func (in *Instance) Deafen() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.deaf = true
}

// Detach lets every call run from now on, and hands over the peer. It is for a
// request that must go on while others move, such as a wait.
func (in *Instance) Detach() *peer.Peer {
	in.mu.Lock()
	in.free = true
	in.mu.Unlock()
	if in.At != nil {
		in.paused <- in.At
		in.At = nil
	}
	go func() {
		for {
			select {
			case c := <-in.paused:
				_ = c.Continue() // this fails only if the peer was killed
			case <-in.peer.Done():
				return
			}
		}
	}()
	return in.peer
}

// Detached reports whether Detach was called.
func (in *Instance) Detached() bool { return in.free }

// Kill sends SIGKILL, so that the paused call never runs, and returns once the
// kernel has closed what the peer held. It may be called again.
func (in *Instance) Kill() error {
	if in.Dead() {
		return nil
	}
	in.peer.Kill()
	t := in.trap
	in.At, in.trap = nil, nil
	return t.Close()
}

// Dead reports whether Kill was called.
func (in *Instance) Dead() bool { return in.trap == nil }

// rest waits until the peer pauses or replies.
func (in *Instance) rest() error {
	in.At = nil
	patience := time.NewTimer(peer.Patience)
	defer patience.Stop()
	select {
	case in.At = <-in.paused:
		in.Calls = append(in.Calls, in.At)
		if in.At.Step == Stray {
			return fmt.Errorf("the protocol has no step for %s on %s%s", in.At.Name, in.At.Path, in.At.File)
		}
		return nil
	case in.Reply = <-in.peer.Replies(in.op):
		if in.guardEnds {
			in.guardEnds = false
			_, err := in.peer.Await("guard")
			return err
		}
		return nil
	case <-in.peer.Done():
		if in.ending {
			return in.Kill()
		}
		var err error
		in.Reply, err = in.peer.Await(in.op) // the error carries what it printed
		return err
	case <-patience.C:
		return fmt.Errorf("%s neither made a call nor replied in %v, after %v", in.peer, peer.Patience, in.Calls)
	}
}
