package queue

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"time"

	"github.com/solosock/solosock/internal/sys"
)

// A Ticket is a waiter's place in a queue: a file that it keeps locked, to show
// that it is alive, and touched, to show that it is not hung.
type Ticket struct {
	queue   Queue
	file    sys.File
	entry   entry
	touched time.Time

	doorways []entry // those that may yet become earlier tickets
	ahead    []entry // the earlier tickets at the last scan, in order
}

// enterRounds bounds how often Enter starts over. It has to when another waiter removes
// the directory, or the doorway, in the instant before the doorway is locked.
const enterRounds = 100

// Enter takes a ticket at the back of q. It returns nil if no queue can be had.
func (q Queue) Enter() *Ticket { return q.enter(false) }

// EnterFront is Enter with order 0, which is ahead of every ticket that Enter gives.
func (q Queue) EnterFront() *Ticket { return q.enter(true) }

func (q Queue) enter(front bool) *Ticket {
	for range enterRounds {
		t, err := q.tryEnter(front)
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, sys.ErrBusy) {
			return t
		}
	}
	return nil
}

func (q Queue) tryEnter(front bool) (*Ticket, error) {
	// A failed mkdir would fail in the next round too. A failed chmod is left to the
	// check, since it may only mean that the last waiter has removed the directory.
	var step *fs.PathError
	if err := sys.MkdirPrivate(q.dir); errors.As(err, &step) && step.Op == "mkdir" && !errors.Is(err, fs.ErrExist) {
		return nil, errNoQueue
	}
	if err := q.check(); err != nil {
		return nil, err
	}
	// The runtime seeds this generator from the system's entropy in each process, so
	// tokens differ even between containers whose pids and clocks are the same.
	token := fmt.Sprintf("%016x%016x", rand.Uint64(), rand.Uint64())
	t := &Ticket{queue: q, entry: entry{name: "c." + token, doorway: true, token: token}}
	var err error
	if t.file, err = sys.CreateNew(t.name()); err != nil {
		q.Tidy()
		return nil, err
	}
	if err = t.draw(front); err == nil {
		t.doorways, err = q.list(func(e entry) bool { return e.doorway })
	}
	if err != nil {
		t.Leave()
		return nil, err
	}
	return t, nil
}

// draw turns a doorway into a ticket. While it chooses an order, the doorway tells
// later waiters that a ticket ahead of theirs may be about to appear.
func (t *Ticket) draw(front bool) (err error) {
	q := t.queue
	if err := t.file.Lock(); err != nil {
		return err
	}
	drawn := entry{token: t.entry.token}
	if !front {
		if drawn.order, err = q.nextOrder(); err != nil {
			return err
		}
	}
	drawn.name = fmt.Sprintf("t.%d-%d-%s", drawn.order, os.Getpid(), drawn.token)
	t.touch() // or a slow start would make the ticket look hung from birth
	if err := sys.Rename(t.name(), q.join(drawn.name)); err != nil {
		return err
	}
	t.entry = drawn
	return nil
}

// nextOrder returns one more than the highest ticket's order.
func (q Queue) nextOrder() (uint64, error) {
	next := uint64(1)
	err := q.scan(func(e entry) bool {
		if e.order >= next {
			if _, ok := q.stat(e); ok {
				next = e.order + 1
			}
		}
		return true
	})
	if err == nil && next > maxOrder {
		err = errNoQueue
	}
	return next, err
}

func (t *Ticket) name() string { return t.queue.join(t.entry.name) }

func (t *Ticket) touch() {
	_ = sys.Touch(t.file, t.name())
	t.touched = time.Now()
}

// UntilHeartbeat returns how long t may sleep before it has to be renewed.
func (t *Ticket) UntilHeartbeat() time.Duration { return Heartbeat - time.Since(t.touched) }

// Renew keeps t from looking hung, and reports false if it was removed for that.
func (t *Ticket) Renew() bool {
	if t.UntilHeartbeat() <= 0 {
		t.touch()
	}
	_, err := t.queue.lstat(t.name())
	return !errors.Is(err, fs.ErrNotExist)
}

// Blocker returns the file that t has to wait for, or "" if it is t's turn. Only the
// nearest ticket is tested, so a look costs the same however long the queue is.
// After an error t's place is unknown, and the caller should leave.
func (t *Ticket) Blocker() (string, error) {
	q := t.queue
	for ; len(t.doorways) > 0; t.doorways = t.doorways[1:] {
		if q.test(t.doorways[0], true) {
			return q.join(t.doorways[0].name), nil
		}
	}
	// The first in line scans every time, since EnterFront can put another ahead of it.
	if n := len(t.ahead); n == 0 || !q.test(t.ahead[n-1], true) {
		if err := t.rescan(); err != nil {
			return "", err
		}
	}
	if len(t.ahead) == 0 {
		return "", nil
	}
	return q.join(t.ahead[len(t.ahead)-1].name), nil
}

// rescan lists the earlier tickets, up to the nearest live one.
func (t *Ticket) rescan() error {
	ahead, err := t.queue.list(t.follows)
	if err != nil {
		return err
	}
	for len(ahead) > 0 && !t.queue.test(ahead[len(ahead)-1], true) {
		ahead = ahead[:len(ahead)-1]
	}
	t.ahead = ahead
	return nil
}

// follows reports whether e is a ticket that is served before t.
func (t *Ticket) follows(e entry) bool { return !e.doorway && e.compare(t.entry) < 0 }

// Place returns how many tickets were ahead of t at its last scan.
func (t *Ticket) Place() int { return len(t.ahead) }

// LiveAhead counts the waiters ahead of t now, apart from dead and hung ones.
func (t *Ticket) LiveAhead() int {
	live, _ := t.queue.list(func(e entry) bool { return t.follows(e) && t.queue.test(e, false) })
	return len(live)
}

// Leave gives up t's place, and removes the directory if nobody else is in it.
func (t *Ticket) Leave() {
	_ = sys.Unlink(t.name())
	_ = t.file.Close()
	t.queue.Tidy()
}
