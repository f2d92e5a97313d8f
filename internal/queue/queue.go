// Package queue tells a waiter when it is its turn, in order of arrival.
//
// A waiter first creates a doorway, a file which says that it is choosing its number,
// and then renames that to a ticket, which has the number in its name.
package queue

import (
	"cmp"
	"errors"
	"io/fs"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"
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
	hungAfter = 2 * time.Second
	maxOrder  = 999_999_999_999_999
)

func (q Queue) join(name string) string { return q.dir + string(os.PathSeparator) + name }

// Exists reports whether the directory is there. A symlink does not count.
func (q Queue) Exists() bool {
	info, err := q.lstat(q.dir)
	return err == nil && info.Kind == sys.KindDirectory
}

// An entry is the name of a doorway, c.TOKEN, or of a ticket, t.ORDER-PID-TOKEN.
type entry struct {
	name    string
	doorway bool
	order   uint64
	pid     int
	token   string
}

func parseEntry(name string) (entry, bool) {
	if token, ok := strings.CutPrefix(name, "c."); ok {
		return entry{name: name, doorway: true, token: token}, isToken(token)
	}
	rest, ok := strings.CutPrefix(name, "t.")
	order, rest, _ := strings.Cut(rest, "-")
	pid, token, _ := strings.Cut(rest, "-")
	n, err := strconv.ParseUint(order, 10, 64)
	ok = ok && err == nil && len(order) <= 15 && pid != "" && len(pid) <= 10 && strings.Trim(pid, "0123456789") == "" && isToken(token)
	e := entry{name: name, order: n, token: token}
	e.pid, _ = strconv.Atoi(pid)
	return e, ok
}

func isToken(s string) bool { return len(s) == 32 && strings.Trim(s, "0123456789abcdef") == "" }

// compare sorts tickets into the order in which they are served.
func (e entry) compare(other entry) int {
	if e.order != other.order {
		return cmp.Compare(e.order, other.order)
	}
	return strings.Compare(e.token, other.token)
}

// scan yields the entries that it can read, in no order.
func (q Queue) scan() iter.Seq[entry] {
	return func(yield func(entry) bool) {
		if !q.Exists() {
			return
		}
		dir, err := os.Open(q.dir)
		if err != nil {
			return
		}
		defer dir.Close()
		for err == nil {
			var names []string
			names, err = dir.Readdirnames(16)
			for _, name := range names {
				if e, ok := parseEntry(name); ok && !yield(e) {
					return
				}
			}
		}
	}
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
	live = before.Sub(info.ModTime) <= hungAfter && time.Until(info.ModTime) <= hungAfter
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
		_ = sys.Unlink(q.join(e.name))
	}
	return live
}

// tidy removes the directory unless a live waiter, or somebody's file, is in it.
func (q Queue) tidy() {
	if sys.Rmdir(q.dir) == nil {
		return
	}
	for e := range q.scan() {
		if q.test(e, true) {
			return
		}
	}
	_ = sys.Rmdir(q.dir)
}

// Waiters returns the pids of the waiters that are neither dead nor hung, in the order
// in which they will be served.
func (q Queue) Waiters() (pids []int) {
	for _, e := range q.tickets(nil) {
		if q.test(e, false) {
			pids = append(pids, e.pid)
		}
	}
	return pids
}

// tickets lists the tickets in order: all of them, or those ahead of own.
func (q Queue) tickets(own *entry) (found []entry) {
	for e := range q.scan() {
		if !e.doorway && (own == nil || e.compare(*own) < 0) {
			found = append(found, e)
		}
	}
	slices.SortFunc(found, entry.compare)
	return found
}
