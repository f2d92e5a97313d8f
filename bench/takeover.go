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
// It does so on tmpfs too, to show what part of that is the disk's.
func takeover(dir string) {
	inMemory := must(os.MkdirTemp("/dev/shm", "bench"))
	defer os.RemoveAll(inMemory)
	for _, place := range [][2]string{{"Kill to return", dir}, {"Kill to return, on tmpfs", inMemory}} {
		untilReturn := func(standby ...string) func() time.Duration {
			return succession{place[1], standby, 15 * time.Millisecond}.untilReturn
		}
		compare(place[0], 250,
			&arm{name: "blocked in `flock`", measure: untilReturn(contender("flock")...)},
			&arm{name: "Go", measure: untilReturn(contender("solosock")...), reach: 1.2},
			&arm{name: "Rust", measure: untilReturn(*rustStandby), reach: 1.2})
	}
}

// nodeTakeover times from the kill until the standby listens.
func nodeTakeover(dir string) {
	const settle = 80 * time.Millisecond // longer than a backoff takes to reach pollLimit
	compare("Kill to listening", 75,
		&arm{name: "Go", measure: succession{dir, contender("solosock"), settle}.untilListening},
		&arm{name: "Node", measure: succession{dir, []string{*nodePeer}, settle}.untilListening, reach: 2})
}

// A succession is a standby's taking over from a killed holder. Both are new processes each
// time, since a real standby takes over only once. The holder is always the same Go program,
// because most of the time goes on its death.
type succession struct {
	dir         string
	standbyArgv []string
	// The standby waits this long or up to twice that before the kill, to fall asleep
	// and to leave any poll at a random phase.
	settle time.Duration
}

func (s succession) untilReturn() time.Duration {
	holder, standby := s.standBy()
	defer finish(holder, standby)
	killed := time.Now()
	check(holder.cmd.Process.Kill())
	return time.Unix(0, standby.reply("wait").Returned).Sub(killed)
}

// untilListening ends when a client connects to the new socket. That client sleeps until
// the file is created, so as not to take a core from the others.
func (s succession) untilListening() time.Duration {
	holder, standby := s.standBy()
	defer finish(holder, standby)
	defer standby.await("wait")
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

func (s succession) standBy() (holder, standby *peer) {
	holder = startPeer(contender("solosock")...).do("wait", s.dir+"/sock")
	standby = startPeer(s.standbyArgv...).ask("wait", s.dir+"/sock")
	time.Sleep(s.settle + rand.N(s.settle))
	return holder, standby
}

func finish(holder, standby *peer) {
	holder.end()
	standby.do("close", "").end()
}
