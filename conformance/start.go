package conformance

import (
	"errors"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// A setting is the surroundings that a peer starts in.
type setting struct {
	prelude      string // shell commands, each followed by &&
	unprivileged bool
	isolated     bool // in PID and mount namespaces of its own
	fresh        bool // no other test has had it, or will
}

func (s setting) apply(cmd *exec.Cmd) {
	// A peer that took its host name from here would be caught out.
	cmd.Env = append(os.Environ(), "HOSTNAME=not-the-host")
	if s.unprivileged {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		keepReading(cmd.SysProcAttr)
	}
	if s.isolated {
		isolate(cmd.SysProcAttr)
	}
}

var home, _ = os.Getwd()

type kind struct {
	implementation
	setting
}

// Starting a runtime costs far more than most cases do, so peers are used again.
var idle = struct {
	sync.Mutex
	peers map[kind][]*peer.Peer
}{peers: map[kind][]*peer.Peer{}}

// start returns an instance that holds nothing, and greets its clients with name.
func (impl implementation) start(t *testing.T, name string) *instance {
	t.Helper()
	return impl.startIn(t, name, setting{})
}

func (impl implementation) startIn(t *testing.T, name string, s setting) *instance {
	t.Helper()
	in, k := &instance{t: t, name: name}, kind{impl, s}
	idle.Lock()
	if spare := idle.peers[k]; len(spare) > 0 {
		in.Peer, idle.peers[k] = spare[0], spare[1:]
	}
	idle.Unlock()
	if in.Peer == nil {
		var err error
		in.Peer, err = peer.Start([]string{"sh", "-c", s.prelude + " exec " + impl.command}, s.apply)
		check(t, err)
	}
	t.Cleanup(func() {
		switch {
		case t.Failed(), t.Skipped() && !in.ended:
			in.kill() // it may be stopped
		case in.ended:
		case s.fresh || in.unanswered > 0:
			in.end()
		default:
			in.call(peer.Close()) // either is refused if there never was one
			if claimed(peer.LockAlone) {
				in.call(peer.Unlock())
			}
			if in.moved {
				in.must(peer.Chdir(home))
			}
			idle.Lock()
			defer idle.Unlock()
			idle.peers[k] = append(idle.peers[k], in.Peer)
		}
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
