//go:build linux

package main

import (
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"syscall"
	"time"
)

// takeover times from the kill until the standby's call returns, by the standby's own clock.
func takeover(dir string) {
	blocked, goStandby, rust := newSuccession(dir, contender("flock")...), newSuccession(dir, contender("solosock")...), newSuccession(dir, *rustStandby)
	defer blocked.standby.end()
	defer goStandby.standby.end()
	defer rust.standby.end()
	compare("Kill to return", 250,
		&arm{name: "blocked in `flock`", measure: blocked.untilReturn},
		&arm{name: "Go", measure: goStandby.untilReturn, reach: 1.2},
		&arm{name: "Rust", measure: rust.untilReturn, reach: 1.2})
}

// nodeTakeover times from the kill until the standby listens.
func nodeTakeover(dir string) {
	goStandby, node := newSuccession(dir, contender("solosock")...), newSuccession(dir, *nodePeer)
	defer goStandby.standby.end()
	defer node.standby.end()
	goStandby.settle, node.settle = 80*time.Millisecond, 80*time.Millisecond // longer than a backoff takes to reach pollLimit
	compare("Kill to listening", 100,
		&arm{name: "Go", measure: goStandby.untilListening},
		&arm{name: "Node", measure: node.untilListening, reach: 2})
}

// A succession is a standby that takes over from one new holder after another. The holder
// is always the same Go program, since most of the time goes on its death.
type succession struct {
	dir     string
	standby *peer
	// The standby waits this long or up to twice that before the kill, to fall asleep
	// and to leave any poll at a random phase.
	settle time.Duration
}

func newSuccession(dir string, standby ...string) *succession {
	return &succession{must(os.MkdirTemp(dir, "")), startPeer(standby...), 30 * time.Millisecond}
}

func (s *succession) untilReturn() time.Duration {
	holder := s.standBy()
	defer s.finish(holder)
	killed := time.Now()
	check(holder.cmd.Process.Kill())
	return time.Unix(0, s.standby.reply("wait").Returned).Sub(killed)
}

// untilListening ends when a client connects to the new socket. That client sleeps until
// the file is created, so as not to take a core from the others.
func (s *succession) untilListening() time.Duration {
	holder := s.standBy()
	defer s.finish(holder)
	defer s.standby.await("wait")
	events := must(syscall.InotifyInit1(syscall.IN_CLOEXEC))
	defer syscall.Close(events)
	must(syscall.InotifyAddWatch(events, s.dir, syscall.IN_CREATE))
	killed := time.Now()
	check(holder.cmd.Process.Kill())
	for buf := make([]byte, 4096); !strings.Contains(string(buf), "sock\x00"); {
		_, _ = syscall.Read(events, buf)
	}
	for {
		if conn, err := net.Dial("unix", s.dir+"/sock"); err == nil {
			defer conn.Close()
			return time.Since(killed)
		}
		_, _, _ = syscall.Syscall(syscall.SYS_SCHED_YIELD, 0, 0, 0)
	}
}

// standBy starts a holder, and returns it once the standby waits for it.
func (s *succession) standBy() (holder *peer) {
	holder = startPeer(contender("solosock")...).do("wait", s.dir+"/sock")
	s.standby.ask("wait", s.dir+"/sock")
	time.Sleep(s.settle + rand.N(s.settle))
	return holder
}

func (s *succession) finish(holder *peer) {
	holder.end()
	s.standby.do("close", "")
}
