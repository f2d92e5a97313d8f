//go:build linux || darwin || freebsd || netbsd || openbsd

package client

import (
	"errors"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/solosock/solosock/internal/testenv"
)

// A client takes the turn, and its daemon function takes long, as a build would.
// The start lock must be touched meanwhile, or others would take that client for stopped.
func TestTurnIsKeptDuringASlowDaemonFunction(t *testing.T) {
	ctx, sock := setup(t)
	done := errors.New("done")
	_, err := DialOrStart(ctx, sock, func() (*exec.Cmd, error) {
		long := time.Now().Add(-time.Hour)
		must(t, os.Chtimes(sock+".start.lock", long, long))
		testenv.Until(t, "the start lock is touched", func() bool {
			info, err := os.Stat(sock + ".start.lock")
			return err == nil && info.ModTime().Sub(long) > time.Minute
		})
		return nil, done
	})
	if !errors.Is(err, done) {
		t.Errorf("got %v", err)
	}
}
