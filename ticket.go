package solosock

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sort"
	"time"
)

// A ticket is a waiter's place in a queue: a file that it keeps locked, to show
// that it is alive, and touched, to show that it is not hung.
type ticket struct {
	queue   queue
	file    file
	entry   entry
	touched time.Time

	doorways []entry // those that may yet become earlier tickets
	ahead    []entry // the earlier tickets at the last scan, in order
	first    bool
}

// enterRounds bounds how often enter starts over, which takes another waiter
// removing its doorway or the directory at just that moment.
const enterRounds = 100

// enter takes a ticket at the back of q. It returns nil if no queue can be had.
func (q queue) enter() *ticket {
	for range enterRounds {
		t, err := q.tryEnter()
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errBusy) {
			return t
		}
	}
	return nil
}

func (q queue) tryEnter() (*ticket, error) {
	_ = mkdirPrivate(q.dir) // lstat tells whether it is there, whoever made it
	if info, err := q.sys.lstat(q.dir); err != nil {
		return nil, err
	} else if info.kind != kindDirectory {
		return nil, fs.ErrInvalid
	}
	var random [16]byte
	_, _ = rand.Read(random[:]) // it never fails
	token := hex.EncodeToString(random[:])
	t := &ticket{queue: q, entry: entry{name: "c." + token, doorway: true, token: token}}
	var err error
	if t.file, err = createEntry(t.name()); err != nil {
		_ = rmdir(q.dir)
		return nil, err
	}
	if err := t.draw(); err != nil {
		t.leave()
		return nil, err
	}
	for e := range q.scan() {
		if e.doorway {
			t.doorways = append(t.doorways, e)
		}
	}
	return t, nil
}

// draw turns a doorway into a ticket. While it chooses an order, the doorway tells
// later waiters that a ticket ahead of theirs may be about to appear.
func (t *ticket) draw() error {
	q := t.queue
	if err := q.sys.flock(t.file); err != nil {
		return err
	}
	drawn := entry{order: 1, token: t.entry.token}
	for e := range q.scan() {
		if e.order >= drawn.order {
			if _, ok := q.stat(e); ok {
				drawn.order = e.order + 1
			}
		}
	}
	if drawn.order > maxOrder {
		return fs.ErrInvalid
	}
	drawn.name = fmt.Sprintf("t.%d-%d-%s", drawn.order, os.Getpid(), drawn.token)
	t.touch() // or a slow start would make the ticket look hung from birth
	if err := q.sys.rename(t.name(), q.join(drawn.name)); err != nil {
		return err
	}
	t.entry = drawn
	return nil
}

func (t *ticket) name() string { return t.queue.join(t.entry.name) }

func (t *ticket) touch() {
	_ = touch(t.file, t.name())
	t.touched = time.Now()
}

func (t *ticket) untilHeartbeat() time.Duration { return heartbeat - time.Since(t.touched) }

// renew keeps t from looking hung, and reports false if it was removed for that.
func (t *ticket) renew() bool {
	if t.untilHeartbeat() <= 0 {
		t.touch()
	}
	_, err := t.queue.sys.lstat(t.name())
	return !errors.Is(err, fs.ErrNotExist)
}

// blocker returns the file that t has to wait for, or "" if it is t's turn. Only the
// nearest ticket is watched, so a handover wakes one waiter however many there are.
func (t *ticket) blocker() string {
	q := t.queue
	for ; len(t.doorways) > 0; t.doorways = t.doorways[1:] {
		if q.test(t.doorways[0], true) {
			return q.join(t.doorways[0].name)
		}
	}
	for !t.first {
		if n := len(t.ahead); n > 0 && q.test(t.ahead[n-1], true) {
			return q.join(t.ahead[n-1].name)
		}
		t.rescan()
	}
	return ""
}

// rescan lists the earlier tickets, up to the nearest live one.
func (t *ticket) rescan() {
	t.ahead = t.ahead[:0]
	for e := range t.queue.scan() {
		if !e.doorway && e.compare(t.entry) < 0 {
			t.ahead = append(t.ahead, e)
		}
	}
	slices.SortFunc(t.ahead, entry.compare)
	for n := len(t.ahead); n > 0 && !t.queue.test(t.ahead[n-1], true); n-- {
		t.ahead = t.ahead[:n-1]
	}
	t.first = len(t.ahead) == 0
}

// distance is about how many tickets are ahead. They mostly leave from the front, so
// a binary search tells without every waiter reading the whole directory.
func (t *ticket) distance() int {
	present := func(i int) bool {
		_, ok := t.queue.stat(t.ahead[i])
		return ok
	}
	if len(t.ahead) > 1 && !present(0) {
		t.ahead = t.ahead[sort.Search(len(t.ahead)-1, present):]
	}
	return len(t.ahead)
}

// leave unlinks before it closes, since the close is what wakes the next waiter.
func (t *ticket) leave() {
	_ = t.queue.sys.unlink(t.name())
	_ = t.file.close()
	t.queue.tidy()
}
