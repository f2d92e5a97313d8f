//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/client"
)

const daemonVersion = "1.4.2"

func outdated(version string) bool { return version < daemonVersion }

func daemonArgv(sock string) []string { return []string{must(os.Executable()), "-daemon", sock} }

func daemonCommand(sock string) func() (*exec.Cmd, error) {
	argv := daemonArgv(sock)
	return func() (*exec.Cmd, error) { return exec.Command(argv[0], argv[1:]...), nil }
}

// dial times the connect alone to a daemon that is up. Accepting and closing come after.
func dial(dir string) {
	const batch = 50
	ctx, sock := context.Background(), dir+"/sock"
	ln := must(solosock.OpenListener(sock, solosock.WithVersion(daemonVersion)))
	daemon := daemonCommand(sock)
	dialArm := func(name string, connect func() (net.Conn, error)) *arm {
		return &arm{name: name, measure: func() time.Duration {
			conns := make([]net.Conn, 0, batch)
			d := each(batch, func() { conns = append(conns, must(connect())) })
			for _, conn := range conns {
				check(must(ln.Accept()).Close())
				check(conn.Close())
			}
			return d
		}}
	}
	compare("Dial in Go", 500,
		dialArm("a bare `net.Dial`", func() (net.Conn, error) { return net.Dial("unix", sock) }),
		dialArm("`DialOrStart`", func() (net.Conn, error) { return client.DialOrStart(ctx, sock, daemon) }),
		dialArm("`DialOrUpgrade`", func() (net.Conn, error) {
			conn, _, err := client.DialOrUpgrade(ctx, sock, daemon, outdated)
			return conn, err
		}))
	check(ln.Close())
}

// coldStart has each client start the same daemon, which reports how long it waited for them.
func coldStart(dir string) {
	ctx, sock := context.Background(), dir+"/sock"
	waited := func(greeting string) time.Duration { return must(time.ParseDuration(strings.TrimSpace(greeting))) }
	read := func(conn net.Conn) time.Duration {
		defer conn.Close()
		return waited(string(must(io.ReadAll(conn))))
	}
	arms := []*arm{
		{name: "Go, `DialOrStart`", measure: func() time.Duration {
			return read(must(client.DialOrStart(ctx, sock, daemonCommand(sock))))
		}},
		{name: "Go, `DialOrUpgrade`", measure: func() time.Duration {
			conn, _, err := client.DialOrUpgrade(ctx, sock, daemonCommand(sock), outdated)
			return read(must(conn, err))
		}},
	}
	for _, other := range [][2]string{{"Rust, `dial_or_start`", *rustPeer}, {"Node, `dialOrStart`", *nodePeer}} {
		p := startPeer(other[1])
		defer p.end()
		arms = append(arms, &arm{name: other[0], measure: func() time.Duration {
			check(p.send.Encode(message{Op: "dial", Path: sock, Daemon: daemonArgv(sock), TimeoutMs: 60_000}))
			return waited(p.reply("dial").Greeting)
		}})
	}
	sample(200, arms...)
	fmt.Println("\n| Bind to accept | Median | Quartiles | 99% within |\n|---|---|---|---|")
	for _, a := range arms {
		fmt.Printf("| %s | %s | %.2f ms |\n", a.name, a.times(), percentile(a.samples, 99)/1e6)
	}
}

// greetOnce is a daemon that tells one client the time from just before its bind to its accept.
func greetOnce(sock string) {
	lock := must(solosock.TryLock(sock))
	time.Sleep(10*time.Millisecond + rand.N(20*time.Millisecond)) // leaves the client's poll at a random phase
	start := time.Now()
	conn := must(must(lock.Listen(solosock.WithVersion(daemonVersion))).Accept())
	waited := time.Since(start)
	check(lock.Close()) // first, so that the next round finds nobody
	must(fmt.Fprintln(conn, waited))
}
