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
	"syscall"
	"time"

	"github.com/docker/go-connections/sockets"
	"github.com/gofrs/flock"

	"github.com/solosock/solosock"
)

// dialThenListen is the usual recipe, which is safe under a lock.
func dialThenListen(sock string) (net.Listener, error) {
	conn, err := net.Dial("unix", sock)
	if err == nil {
		return nil, errors.Join(syscall.EADDRINUSE, conn.Close())
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		check(os.Remove(sock))
	}
	return net.Listen("unix", sock)
}

func openClose(dir string) {
	batch := func(work func()) func() time.Duration { return func() time.Duration { return each(50, work) } }
	compare(400,
		&arm{name: "gofrs/flock + dial + net.Listen", measure: batch(func() {
			lock := flock.New(dir + "/a.lock")
			if !must(lock.TryLock()) {
				panic("the lock is held")
			}
			check(must(dialThenListen(dir + "/a")).Close())
			check(lock.Unlock())
		})},
		&arm{name: "solosock", measure: batch(func() { check(must(solosock.OpenListener(dir + "/b")).Close()) })},
		&arm{name: "bare net.Listen", measure: batch(func() { check(must(net.Listen("unix", dir+"/c")).Close()) })},
		&arm{name: "docker/go-connections", measure: batch(func() {
			check(must(sockets.NewUnixSocketWithOpts(dir+"/d", sockets.WithChmod(0o600))).Close())
		})},
	)
}

// accept times Accept alone, on connections that are already queued.
func accept(dir string) {
	const batch = 100
	allocations := map[string]float64{}
	acceptArm := func(name string, ln net.Listener) *arm {
		return &arm{name: name, measure: func() time.Duration {
			conns := make([]net.Conn, 0, 2*batch)
			for range batch {
				conns = append(conns, must(net.Dial("unix", ln.Addr().String())))
			}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			d := each(batch, func() { conns = append(conns, must(ln.Accept())) })
			runtime.ReadMemStats(&after)
			allocations[name] = float64(after.Mallocs-before.Mallocs) / batch
			for _, conn := range conns {
				check(conn.Close())
			}
			return d
		}}
	}
	bare, ours := must(net.Listen("unix", dir+"/a")), must(solosock.OpenListener(dir+"/b"))
	compare(1000, acceptArm("bare *net.UnixListener", bare), acceptArm("solosock", ours))
	fmt.Println("  allocations for each:", allocations)
	check(errors.Join(bare.Close(), ours.Close()))
}

// script runs one of the Node benchmarks, which prints nanoseconds as JSON.
func script(result any, args ...string) {
	cmd := exec.Command("node", args...)
	cmd.Stderr = os.Stderr
	check(json.Unmarshal(must(cmd.Output()), result))
}

func nodeOpenClose(dir string) {
	var samples map[string][]time.Duration
	script(&samples, "node/open.mjs", dir)
	report(
		&arm{name: "proper-lockfile + listen", samples: samples["properLockfile"]},
		&arm{name: "solosock", samples: samples["solosock"]},
	)
}
