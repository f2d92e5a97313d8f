// Package queue tells a waiter when it is its turn, in order of arrival.
//
// A waiter first creates a doorway, a file which says that it is choosing its number,
// and then renames that to a ticket, which has the number in its name.
package queue

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/solosock/solosock/internal/sys"
)

// A Queue is a directory with a file for each waiter. It decides only who tries next.
// Exclusion never rests on it, which is why its failures can be ignored.
type Queue struct {
	dir   string
	lstat func(name string) (sys.FileInfo, error)
}

// At returns the queue in dir, which need not exist. It examines files with lstat, so that a
// test can stage what it sees.
func At(dir string, lstat func(string) (sys.FileInfo, error)) Queue {
	return Queue{dir: dir, lstat: lstat}
}

const (
	Heartbeat = 500 * time.Millisecond // how often a waiter touches its file
	HungAfter = 2 * time.Second        // how long a file may go untouched before its owner counts as hung
	maxOrder  = 999_999_999_999_999
)

func (q Queue) join(name string) string { return q.dir + string(os.PathSeparator) + name }

// Exists reports whether the directory is there. A symlink does not count.
func (q Queue) Exists() bool { return q.check() == nil }

func (q Queue) check() error {
	info, err := q.lstat(q.dir)
	if err == nil && info.Kind != sys.KindDirectory {
		return errNoQueue
	}
	return err
}

var errNoQueue = errors.New("no queue can be had")

// scan calls visit for each entry, in no order, until that returns false. After an error
// there may be entries that it did not visit.
func (q Queue) scan(visit func(entry) bool) error {
	return q.scanNames(func(name string) bool {
		e, ok := parseEntry(name)
		return !ok || visit(e)
	})
}

func (q Queue) scanNames(visit func(name string) bool) error {
	if err := q.check(); err != nil {
		return err
	}
	dir, err := os.Open(q.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	for {
		names, err := dir.Readdirnames(16)
		for _, name := range names {
			if !visit(name) {
				return nil
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// list returns the entries that keep accepts, with tickets in the order of service.
func (q Queue) list(keep func(entry) bool) (found []entry, err error) {
	err = q.scan(func(e entry) bool {
		if keep(e) {
			found = append(found, e)
		}
		return true
	})
	slices.SortFunc(found, entry.compare)
	return found, err
}

// stat reports false unless e is there and is the queue's: a file with content, or
// of another kind, is somebody else's whatever its name.
func (q Queue) stat(e entry) (sys.FileInfo, bool) {
	info, err := q.lstat(q.join(e.name))
	return info, err == nil && info.Kind == sys.KindRegular && info.Size == 0
}

// test reports whether e has an owner that is neither dead nor hung. If it has none
// and sweep is set, it removes e.
func (q Queue) test(e entry, sweep bool) (live bool) {
	before := time.Now() // taken first, so that a stall of our own cannot make the file look old
	info, ok := q.stat(e)
	if !ok {
		return false
	}
	// A time in the future counts too, or a clock set back would wedge the queue.
	live = before.Sub(info.ModTime) <= HungAfter && time.Until(info.ModTime) <= HungAfter
	f, err := sys.OpenRead(q.join(e.name))
	if errors.Is(err, fs.ErrNotExist) {
		return false
	}
	if err == nil {
		// Keep the shared lock until after the unlink. If the file is a doorway that its
		// owner has yet to lock, the owner then fails to lock it, and starts over.
		defer f.Close() //nolint:errcheck // it was only tested
		if f.LockShared() == nil {
			defer f.Unlock() //nolint:errcheck // the close unlocks too, unless a forking child shares the file
			live = false
		}
	}
	if !live && sweep {
		if !e.doorway {
			q.removeAddress(e.address())
		}
		_ = sys.Unlink(q.join(e.name))
	}
	return live
}

// Tidy removes the directory unless a live waiter, or somebody's file, is in it.
func (q Queue) Tidy() {
	if sys.Rmdir(q.dir) == nil {
		return
	}
	live := false
	_ = q.scan(func(e entry) bool {
		live = q.test(e, true)
		return !live
	})
	if !live {
		q.removeOrphans()
		_ = sys.Rmdir(q.dir)
	}
}

// Waiters returns the pids of the waiters that are neither dead nor hung, in the order
// in which they will be served.
func (q Queue) Waiters() (pids []int) {
	tickets, _ := q.list(func(e entry) bool { return !e.doorway && q.test(e, false) })
	for _, e := range tickets {
		pids = append(pids, e.pid)
	}
	return pids
}
