package solosock

import (
	"cmp"
	"errors"
	"io/fs"
	"iter"
	"os"
	"strconv"
	"strings"
	"time"
)

// A queue is the directory PATH.queue. It decides only who tries next. Exclusion
// never rests on it, which is why its failures can be ignored.
type queue struct {
	sys *system
	dir string
}

const (
	heartbeat = 500 * time.Millisecond // how often a waiter touches its file
	hungAfter = 2 * time.Second
	maxOrder  = 999_999_999_999_999
)

func (p *path) queue() queue { return queue{p.sys, p.abs + ".queue"} }

func (q queue) join(name string) string { return q.dir + string(os.PathSeparator) + name }

// exists is false for a symlink, which must not be followed.
func (q queue) exists() bool {
	info, err := q.sys.lstat(q.dir)
	return err == nil && info.kind == kindDirectory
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
	ok = ok && err == nil && len(order) <= 15 && isDigits(pid) && len(pid) <= 10 && isToken(token)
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
func (q queue) scan() iter.Seq[entry] {
	return func(yield func(entry) bool) {
		if !q.exists() {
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
func (q queue) stat(e entry) (fileInfo, bool) {
	info, err := q.sys.lstat(q.join(e.name))
	return info, err == nil && info.kind == kindRegular && info.size == 0
}

// test reports whether e has an owner that is neither dead nor hung. If it has none
// and sweep is set, it removes e.
func (q queue) test(e entry, sweep bool) (live bool) {
	before := time.Now() // so that a stall of our own cannot age a live file
	info, ok := q.stat(e)
	if !ok {
		return false
	}
	// A time in the future counts too, or a clock set back would wedge the queue.
	live = before.Sub(info.modTime) <= hungAfter && time.Until(info.modTime) <= hungAfter
	f, err := openRead(q.join(e.name))
	if errors.Is(err, fs.ErrNotExist) {
		return false
	}
	if err == nil {
		// The shared lock lasts through the unlink. An owner that has yet to lock its
		// doorway then fails to, and starts over.
		defer f.close() //nolint:errcheck // it was only tested
		if f.lockShared() == nil {
			defer f.unlock() //nolint:errcheck // closing does as much, unless a child is forking
			live = false
		}
	}
	if !live && sweep {
		_ = q.sys.unlink(q.join(e.name))
	}
	return live
}

// waiters returns the live tickets, in no order: all of them, or those ahead of own.
func (q queue) waiters(own *entry) (live []entry) {
	for e := range q.scan() {
		if !e.doorway && (own == nil || e.compare(*own) < 0) && q.test(e, false) {
			live = append(live, e)
		}
	}
	return live
}

// tidy removes the directory unless a live waiter, or somebody's file, is in it.
func (q queue) tidy() {
	if rmdir(q.dir) == nil {
		return
	}
	for e := range q.scan() {
		if q.test(e, true) {
			return
		}
	}
	_ = rmdir(q.dir)
}
