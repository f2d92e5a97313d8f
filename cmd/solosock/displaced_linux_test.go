package main

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/internal/testenv"
)

func TestStatusTellsAReplacedSocketFromOneHandedOn(t *testing.T) {
	t.Parallel()
	wrapped := func(script string) step {
		return func(s *scene) { s.serve(command("run", s.sock, "--", "sh", "-c", script)) }
	}
	for name, holder := range map[string]step{
		"a daemon":        func(s *scene) { s.serve(testenv.Self("daemon", s.sock)) },
		"solosock run":    wrapped("echo; read x"),
		"a forked worker": wrapped("exec 4<&0; (read x <&4) & exec 3>&-; echo; wait"),
		"a manager's socket": func(s *scene) {
			socket, err := testenv.Foreign(s, s.sock).File()
			must(s, err)
			defer socket.Close()
			s.serve(testenv.Activate(testenv.Self("daemon", s.sock), socket))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, named("s"), holder)
			expect(t, 0, "socket:   live\n", "status", s.sock)
			if out := expect(t, 0, "", "status", "--json", s.sock); strings.Contains(out, `"displaced":true`) {
				t.Errorf("before it was replaced: %s", out)
			}

			noSocket(s)
			foreign, err := testenv.Foreign(t, s.sock).File()
			must(t, err)
			defer foreign.Close()
			expect(t, 0, "socket:   live (not the holder's)\n", "status", s.sock)
			expect(t, 0, `"displaced":true`, "status", "--json", s.sock)
			if n, err := unix.Poll([]unix.PollFd{{Fd: int32(foreign.Fd()), Events: unix.POLLIN}}, 0); n > 0 {
				t.Errorf("the server got a connection (%v)", err)
			}
		})
	}
	t.Run("a holder that has not taken the manager's socket", func(t *testing.T) {
		s := newScene(t, named("s"), liveSocket)
		s.serve(command("run", s.dir+"/other", "--", testenv.Program(t, "flock"), theLock(s), "sh", "-c", "echo; read x"))
		expect(t, 0, "socket:   live\nlock:     held\n", "status", s.sock)
	})
}
