//go:build linux || darwin || freebsd || netbsd || openbsd

package solosock

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/internal/queue"
	"github.com/solosock/solosock/internal/sys"
	"github.com/solosock/solosock/internal/testenv"
)

// A has a ticket.
// B enters, and one of its scans fails: the first, then the second, then the third.
// B must not keep a ticket in the belief that it is first.
func TestFailedScanCostsTheTicket(t *testing.T) {
	p := testPath(t)
	a := queue.At(p.queueDir(), sys.Lstat).Enter()
	defer a.Leave()
	for scan := 1; scan <= 3; scan++ {
		calls, looks := realCalls(), 0
		calls.lstat = func(name string) (sys.FileInfo, error) {
			if name == p.queueDir() {
				if looks++; looks == 2+scan { // two looks come before the first scan's
					return sys.FileInfo{}, unix.EIO
				}
			}
			info, err := sys.Lstat(name)
			info.ModTime = time.Now() // A never looks hung
			return info, err
		}
		b := newWaiter(calls, p, lockAlone, settings{})
		if blocker := b.queueUp(); blocker != "" || b.ticket != nil {
			t.Errorf("scan %d failed, and B kept its ticket", scan)
		}
		if b.queueUp() == "" {
			t.Errorf("scan %d failed, and B did not queue behind A at its next look", scan)
		}
		b.leave()
	}
}

// waitOnFullDisk is WaitListener and a Close, with a bind that gives ENOSPC while full says so.
func waitOnFullDisk(t *testing.T, p path, full func() bool) error {
	calls := realCalls()
	calls.bind = func(s *sys.Socket, address string) error {
		if full() {
			return unix.ENOSPC
		}
		return s.Bind(address)
	}
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	lock, err := newWaiter(calls, p, listening, settings{access: access{mode: 0o600}}).wait(ctx)
	if err != nil {
		return err
	}
	return lock.Close()
}

// Three standbys queue, and the queue has the last inode.
// The holder closes.
// Each must be served, which none can be until all have left the queue.
func TestStandbysGiveBackTheLastInode(t *testing.T) {
	p := testPath(t)
	holder := mustLock(t, p.given)
	results := make(chan error, 3)
	for range cap(results) {
		go func() { results <- waitOnFullDisk(t, p, queue.At(p.queueDir(), sys.Lstat).Exists) }()
	}
	testenv.Until(t, "all have queued", func() bool {
		tickets, _ := filepath.Glob(filepath.Join(p.queueDir(), "t.*"))
		return len(tickets) == cap(results)
	})
	must(t, holder.Close())
	for range cap(results) {
		if err := <-results; err != nil {
			t.Error(err)
		}
	}
	wantFiles(t, filepath.Dir(p.given), "s.sock.lock")
}

// A finds the disk full, and stays out of the queue.
// B takes a ticket, and is killed.
// Nobody but A is left to remove that ticket.
func TestDeadTicketDoesNotKeepTheDiskFull(t *testing.T) {
	p := testPath(t)
	tries := 0
	must(t, waitOnFullDisk(t, p, func() bool {
		if tries++; tries == 2 {
			must(t, os.Mkdir(p.queueDir(), 0o700))
			must(t, os.WriteFile(filepath.Join(p.queueDir(), "t.1-1-"+strings.Repeat("0", 32)), nil, 0o600))
		}
		return tries == 1 || queue.At(p.queueDir(), sys.Lstat).Exists()
	}))
}

func TestDiskThatStaysFullEndsTheWait(t *testing.T) {
	p := testPath(t)
	var tries []time.Time
	err := waitOnFullDisk(t, p, func() bool { tries = append(tries, time.Now()); return true })
	if !errors.Is(err, unix.ENOSPC) || len(tries) > 9 || tries[len(tries)-1].Sub(tries[0]) < queue.HungAfter {
		t.Errorf("got %v after tries at %v, want ENOSPC after at most 9 that span HungAfter", err, tries)
	}
}
