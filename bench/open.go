//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"github.com/solosock/solosock"
)

// openClose uses short relative paths, which favours the baseline: solosock makes them absolute.
func openClose(dir string) {
	defer os.Chdir(must(os.Getwd())) //nolint:errcheck // we have just come from there
	check(os.Chdir(dir))
	batch := func(work func()) func() time.Duration { return func() time.Duration { return each(10, work) } }
	compare("Open and close in Go", 5000,
		&arm{name: "gofrs/flock and `net.Listen`", measure: batch(func() {
			lock := flock.New("a.sock.lock")
			if !must(lock.TryLock()) {
				panic("the lock is held")
			}
			if _, err := os.Lstat("a.sock"); err == nil {
				panic("the socket was left behind")
			}
			ln := must(net.Listen("unix", "a.sock"))
			check(os.Chmod("a.sock", 0o600))
			check(ln.Close())
			check(lock.Unlock())
		})},
		&arm{name: "solosock", reach: 1.25, measure: batch(func() { check(must(solosock.OpenListener("b.sock")).Close()) })},
		&arm{name: "its system calls alone", measure: batch(func() { callsAlone("c.sock", true) })},
		&arm{name: "… without the owner record's", measure: batch(func() { callsAlone("d.sock", false) })},
	)
}

// accept times Accept alone, on connections that are already queued.
func accept(dir string) {
	const batch = 100
	allocations := map[net.Listener]float64{}
	acceptArm := func(name string, ln net.Listener, reach float64) *arm {
		return &arm{name: name, reach: reach, measure: func() time.Duration {
			conns := make([]net.Conn, 0, 2*batch)
			for range batch {
				conns = append(conns, must(net.Dial("unix", ln.Addr().String())))
			}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			d := each(batch, func() { conns = append(conns, must(ln.Accept())) })
			runtime.ReadMemStats(&after)
			allocations[ln] = float64(after.Mallocs-before.Mallocs) / batch
			for _, conn := range conns {
				check(conn.Close())
			}
			return d
		}}
	}
	bare, ours := must(net.Listen("unix", dir+"/a")), must(solosock.OpenListener(dir+"/b"))
	compare("Accept in Go", 1000, acceptArm("a bare `*net.UnixListener`", bare, 0), acceptArm("solosock", ours, 1.03))
	fmt.Printf("\nEach accept makes %.0f allocations, and a bare one %.0f.\n", allocations[ours], allocations[bare])
	check(errors.Join(bare.Close(), ours.Close()))
}

func nodeOpenClose(dir string) {
	var samples map[string][]time.Duration
	cmd := exec.Command("node", "node/open.mjs", dir)
	cmd.Stderr = os.Stderr
	check(json.Unmarshal(must(cmd.Output()), &samples))
	report("Open and close in Node",
		&arm{name: "proper-lockfile and `listen`", samples: samples["properLockfile"]},
		&arm{name: "solosock", samples: samples["solosock"]})
}
