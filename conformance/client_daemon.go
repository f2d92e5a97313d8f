package conformance

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// These cases check what a daemon is given by the client that starts it.

func (s *site) isServed() {
	s.t.Helper()
	who, err := peer.Who(s.path)
	check(s.t, err)
	equal(s.t, "server", who, "D")
}

func testDaemonHasItsOwnSessionAndNoInput(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		s := newSite(t)
		impl.start(t, "C").isGreeted(s.startingPeer(impl, `[ -c /dev/stdin ] && cat || exit 9`), "D")
		session, err := unix.Getsid(s.starts()[0])
		check(t, err)
		equal(t, "the daemon's session", session, s.starts()[0])
	})
}

func testDaemonDoesNotKeepTheLockOfFlockCommand(t *testing.T) {
	needProgram(t, "flock")
	each(t, func(t *testing.T, impl implementation) {
		s := newSite(t)
		c := implementation{name: impl.name, command: "flock " + quoted(s.dir+"/job.lock") + " " + impl.command}.start(t, "C")
		c.isGreeted(s.startingPeer(impl), "D")
		lockIsHeld(t, s.dir+"/job")
		c.end()
		lockIsFree(t, s.dir+"/job")
		s.isServed()
	})
}

// A runtime may mark the first few descriptors close-on-exec by itself, or stop at a gap.
func testDaemonDoesNotKeepASparePipeOpen(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		for _, fd := range []int{3, 200, 1500} {
			t.Run(fmt.Sprint(fd), func(t *testing.T) {
				var limit unix.Rlimit
				if check(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)); limit.Cur < 4096 && fd > 200 {
					t.Skip("needs a higher limit on descriptors")
				}
				s := newSite(t)
				output, spare, err := os.Pipe()
				check(t, err)
				defer output.Close()
				p, err := peer.Start([]string{"sh", "-c", "exec " + impl.command}, func(cmd *exec.Cmd) {
					cmd.ExtraFiles = append(make([]*os.File, fd-3), spare)
				})
				_ = spare.Close()
				check(t, err)
				defer p.Kill()
				c := &instance{Peer: p, t: t, name: "C"}
				c.isGreeted(s.startingPeer(impl), "D")
				c.end()
				check(t, output.SetReadDeadline(time.Now().Add(peer.Patience)))
				if _, err := io.ReadAll(output); err != nil {
					t.Fatalf("the pipe did not end with the client: %v", err)
				}
				s.isServed()
			})
		}
	})
}

// 4 MB is more than any pipe holds. Where no temporary file can be made, the words are lost.
func testDaemonMayWriteAfterItsClientHasGone(t *testing.T) {
	const flood = `dd if=/dev/zero bs=65536 count=32 && dd if=/dev/zero bs=65536 count=32 >&2 || exit`
	each(t, func(t *testing.T, impl implementation) {
		for _, tmp := range []string{"tmp", "missing"} {
			t.Run(tmp, func(t *testing.T) {
				s := newSite(t)
				makeDir(t, s.dir+"/tmp", 0o700)
				c := impl.startIn(t, "C", setting{prelude: "export TMPDIR=" + quoted(s.dir+"/"+tmp) + " &&", fresh: true})
				c.isGreeted(s.startingPeer(impl, `(`+atGate+`; `+flood+`; : >"$site/written") &`), "D")
				c.end()
				holdsOnly(t, s.dir+"/tmp")
				s.openGate()
				eventually(t, func() error { _, err := os.Stat(s.dir + "/written"); return err })
				s.isServed()
			})
		}
	})
}

// The client is in a directory that holds the file conf, the directory logs and a shell.
func testDaemonsWorkingDirectory(t *testing.T) {
	const root, clients, chosen = "/", "work", "work/logs"
	each(t, func(t *testing.T, impl implementation) {
		for _, c := range []struct {
			name, program, argument, variable, dir, path, want string
		}{
			{name: "nothing relative", want: root},
			{name: "a word", argument: "serve", variable: "debug", want: root},
			{name: "a URL", argument: "--from=https://example.invalid/conf", want: root},
			{name: "in no directory", argument: "missing/new", want: root},
			{name: "an absolute path", argument: "/bin/sh", want: root},
			{name: "program", program: "./sh", want: root},
			{name: "chosen", dir: chosen, argument: "conf", want: chosen},
			{name: "socket", path: "../s", want: clients},
			{name: "file", argument: "conf", want: clients},
			{name: "dot", argument: ".", want: clients},
			{name: "new file", argument: "logs/new", want: clients},
			{name: "flag", argument: "--config=conf", want: clients},
			{name: "flag for a new file", argument: "--log=./a=b", want: clients},
			{name: "variable", variable: "logs/new", want: clients},
		} {
			t.Run(c.name, func(t *testing.T) {
				s := newSite(t)
				work := s.dir + "/" + clients
				check(t, os.MkdirAll(work+"/logs", 0o700))
				write(t, work+"/conf", "")
				check(t, os.Symlink("/bin/sh", work+"/sh"))

				r := s.starting("exit 7")
				r.Daemon = append(r.Daemon, c.argument)
				if c.program != "" {
					r.Daemon[0] = c.program
				}
				if c.dir != "" {
					r.Dir = s.dir + "/" + c.dir
				}
				if c.path != "" {
					r.Path = &c.path
				}
				client := impl.startIn(t, "C", setting{prelude: "export SETTING=" + quoted(c.variable) + " &&"})
				client.must(peer.Chdir(work))
				client.failsWith(r, "the daemon for "+*r.Path+" exited before it served: exit status 7")

				want, err := root, error(nil)
				if c.want != root {
					want, err = filepath.EvalSymlinks(s.dir + "/" + c.want)
				}
				check(t, err)
				equal(t, "the daemon's directory", strings.TrimSpace(read(t, s.dir+"/cwd")), want)
			})
		}
	})
}
