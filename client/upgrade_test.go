//go:build linux || darwin || freebsd || netbsd || openbsd

package client

import (
	"errors"
	"path/filepath"
	"sync"
	"testing"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/internal/testenv"
)

// A replacement of version 2 reads that the holder has version 1.
// Before it pins that holder, version 3 takes over.
// The replacement must leave version 3 alone, and not stand by.
func TestReplacementSparesANewerHolderThatCameBeforeThePin(t *testing.T) {
	ctx, sock := setup(t)
	serveAs := func(version string) {
		pid := testenv.Start(t, testenv.Self("daemon with state", sock, version)).Process.Pid
		testenv.Until(t, "version "+version+" holds the lock", func() bool {
			st, _ := solosock.Inspect(sock)
			return st.Owner != nil && st.Owner.Version == version
		})
		conn, err := Dial(ctx, sock)
		must(t, err)
		if got := readPID(conn); got != pid {
			t.Fatalf("reached %d, want %d", got, pid)
		}
	}
	serveAs("1")
	overtake := sync.OnceFunc(func() { serveAs("3") })
	ln, err := solosock.WaitListener(ctx, sock, solosock.WithVersion("2"), solosock.WithReplaceIf(func(version string) bool {
		overtake()
		return version < "2"
	}))
	if err == nil {
		must(t, ln.Close())
	}
	if !errors.Is(err, solosock.ErrInUse) || ctx.Err() != nil {
		t.Fatalf("got %v", err)
	}
	if st, _ := solosock.Inspect(sock); st.Waiters != 0 || st.Owner == nil || st.Owner.Version != "3" {
		t.Errorf("left %+v", st)
	}
}

func TestUpgradeNeedsAPredicate(t *testing.T) {
	ctx, sock := setup(t)
	_, _, upgrading := DialOrUpgrade(ctx, sock, nil, nil)
	_, replacing := solosock.WaitListener(ctx, sock, solosock.WithReplaceIf(nil))
	for _, err := range []error{upgrading, replacing} {
		if refusal := new(solosock.Error); !errors.As(err, &refusal) || refusal.Code != solosock.CodeInvalidOption {
			t.Errorf("got %v", err)
		}
	}
	testenv.WantFiles(t, filepath.Dir(sock))
}
