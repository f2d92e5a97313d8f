//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A succession is a standby that takes over from one new holder after another.
type succession struct {
	dir        string
	holderArgv []string
	standby    *peer
	// The standby waits this long or up to twice that before the kill, to fall asleep
	// and to leave any poll at a random phase.
	settle time.Duration
}

// untilListening times from the kill until a client connects to the new socket. That
// client sleeps until the file is created, so as not to take a core from the others.
func (s succession) untilListening() time.Duration {
	events := must(syscall.InotifyInit1(syscall.IN_CLOEXEC))
	defer syscall.Close(events)
	return s.measure(
		func() { must(syscall.InotifyAddWatch(events, s.dir, syscall.IN_CREATE)) },
		func() {
			for buf := make([]byte, 4096); !strings.Contains(string(buf), "sock\x00"); {
				_, _ = syscall.Read(events, buf)
			}
			for {
				if conn, err := net.Dial("unix", s.dir+"/sock"); err == nil {
					check(conn.Close())
					return
				}
				_, _, _ = syscall.Syscall(syscall.SYS_SCHED_YIELD, 0, 0, 0)
			}
		},
		func() { s.standby.await("wait") })
}

// untilReturn times from the kill until the standby reports that its call returned.
func (s succession) untilReturn() time.Duration {
	return s.measure(func() {}, func() { s.standby.await("wait") }, func() {})
}

func (s succession) measure(before, timed, after func()) time.Duration {
	check(os.MkdirAll(s.dir, 0o700))
	holder := startPeer(s.holderArgv...).do("wait", s.dir+"/sock")
	s.standby.ask("wait", s.dir+"/sock")
	before()
	time.Sleep(s.settle + rand.N(s.settle))
	start := time.Now()
	check(holder.cmd.Process.Kill())
	timed()
	d := time.Since(start)
	after()
	holder.end()
	s.standby.do("close", "")
	return d
}

// takeover gives every arm the same holder, since most of the time goes on its death.
func takeover(dir string) {
	var listening, returned []*arm
	for i, c := range []struct {
		name string
		argv []string
	}{
		{"blocking flock", contender("blocking")},
		{"solosock, Go", contender("solosock")},
		{"solosock, Rust", []string{*rustPeer}},
		{"gofrs/flock, polling at 10 ms", contender("polling")},
	} {
		s := succession{dir + "/" + strconv.Itoa(i), contender("solosock"), startPeer(c.argv...), 30 * time.Millisecond}
		defer s.standby.end()
		listening = append(listening, &arm{name: c.name, measure: s.untilListening})
		returned = append(returned, &arm{name: c.name, measure: s.untilReturn})
	}
	compare(150, listening...)
	fmt.Println("until the standby's call returns")
	compare(150, returned...)
}

// nodeTakeover fits thirty samples of solosock beside each one of proper-lockfile.
func nodeTakeover(dir string) {
	succeed := func(name string, argv ...string) succession {
		return succession{dir + "/" + name, argv, startPeer(argv...), 300 * time.Millisecond}
	}
	theirs, ours := succeed("a", "node", "node/proper-lockfile-peer.mjs"), succeed("b", *nodePeer)
	defer theirs.standby.end()
	defer ours.standby.end()
	arms := []*arm{{name: "proper-lockfile's defaults"}, {name: "solosock"}}
	for range 5 {
		arms[0].samples = append(arms[0].samples, theirs.untilListening())
		for range 30 {
			arms[1].samples = append(arms[1].samples, ours.untilListening())
		}
	}
	report(arms...)
}
