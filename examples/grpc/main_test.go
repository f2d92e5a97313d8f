//go:build linux || darwin || freebsd || netbsd || openbsd

package main

import (
	"os"
	"syscall"
	"testing"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m, main) }

func TestClientStartsAndReachesTheDaemon(t *testing.T) {
	sock := testenv.Dir(t) + "/s"
	if out, err := testenv.Self("grpc", sock).CombinedOutput(); string(out) != "SERVING\n" {
		t.Errorf("got %q (%v)", out, err)
	}
	st, err := solosock.Inspect(sock)
	if st.Owner == nil || st.Owner.Liveness != solosock.LivenessAlive {
		t.Fatalf("no daemon is running: %+v (%v)", st, err)
	}
	testenv.Must(t, syscall.Kill(st.Owner.PID, syscall.SIGTERM))
	testenv.Until(t, "the daemon removes its socket", func() bool {
		_, err := os.Lstat(sock)
		return err != nil
	})
}
