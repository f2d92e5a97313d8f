//go:build linux && (amd64 || arm64)

package replay

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
	"github.com/solosock/solosock/conformance/internal/trap"
	"github.com/solosock/solosock/conformance/replay/internal/graph"
	"github.com/solosock/solosock/conformance/replay/internal/stage"
)

// queueState and waiterState mirror spec/queue.qnt, with two waiters and fine steps.
type queueState struct {
	Waiters   []waiterState
	Directory bool
	Lock      string
}

type waiterState struct {
	Pc           struct{ Tag string }
	File, Health string
	Order        struct {
		Value int `json:"#bigint,string"`
	}
	Blockers struct {
		Set []any `json:"#set"`
	}
}

var queueModel = model[queueState]{
	graphs: []string{"queue"},
	length: 60, workers: 2,
	setUp: func(c *company, _ queueState, _ []graph.Move) (performer[queueState], error) {
		lock, err := c.open(c.path+".lock", os.O_CREATE|os.O_RDWR)
		return &queuePlayer{company: c, lock: lock}, errors.Join(err, unix.Flock(lock, unix.LOCK_EX|unix.LOCK_NB))
	},
}

func TestModelQueue(t *testing.T) { queueModel.replay(t) }

// A queuePlayer has both waiters wait for the lock alone, and plays the outsider itself.
type queuePlayer struct {
	*company
	lock int // the outsider's
	// skipsScan is set for a waiter whose scan found the other's ticket abandoned. Once that is
	// gone it tries, where the model scans again and finds itself first.
	skipsScan [2]bool
}

// ownerOf tells a file's waiter by the first digit of its token. The model ranks A's token
// below B's, and makeQueue sees to it that the real ones agree.
func ownerOf(name string) int {
	const tokenLength = 32
	if len(name) >= tokenLength && name[len(name)-tokenLength] >= '8' {
		return 1
	}
	return 0
}

func startsScan(c *stage.Call) bool { return c.Is(stage.CheckQueue) || c.Is(stage.Scan) }
func startsTest(c *stage.Call) bool { return c.Step == stage.TestFile && c.Op == trap.Stat }

// comesFirst gives, for each of the model's Pc, the call before which such a waiter is paused.
var comesFirst = map[string]func(*stage.Call) bool{
	"Mkdir": oneOf(stage.MakeQueue), "Create": oneOf(stage.CreateDoorway), "LockDoorway": oneOf(stage.LockDoorway),
	"Draw": startsScan, "Rename": oneOf(stage.TakeTicket), "SeeDoorways": startsScan,
	"Wait": func(c *stage.Call) bool { return startsTest(c) || startsScan(c) },
	"Try":  oneOf(stage.Flock), "Check": oneOf(stage.CheckTicket), "Leave": oneOf(stage.Leave),
	"Rmdir": oneOf(stage.RemoveQueue), "RmdirAgain": oneOf(stage.RemoveQueue),
	"Arrive": oneOf(), "Holding": oneOf(), "Done": oneOf(),
}

// acts accepts the calls that change something, or try to. None is run unless a move asks for it.
var acts = oneOf(stage.MakeQueue, stage.CreateDoorway, stage.LockDoorway, stage.TakeTicket,
	stage.RemoveFile, stage.Flock, stage.Leave, stage.RemoveQueue)

func (p *queuePlayer) move(m graph.Move, before, after queueState) error {
	i := actorOf(m)
	switch {
	case m.Who == "outsider" && m.Name == "close":
		return unix.Flock(p.lock, unix.LOCK_UN)
	case m.Who == "outsider" && m.Name == "pass":
		return unix.Flock(p.lock, unix.LOCK_EX|unix.LOCK_NB)
	case i < 0:
		return unknown(m)
	case m.Name == "hang":
		return nil // it shows when the file is next looked at
	case m.Name == "crash":
		return p.actors[i].Kill()
	case m.Name == "delete":
		return os.Remove(p.fileOf(i))
	}
	p.isHung = func(name string) bool { return before.Waiters[ownerOf(name)].Health == "hung" }
	if err := p.act(i, m, before); err != nil {
		return err
	}
	var part []stage.Step // of this move, though they have moves of their own elsewhere
	switch {
	case m.Name == "create" && m.Result == "gone", m.Name == "rmdir" && m.Result == "ok":
		part = []stage.Step{stage.RemoveQueue} // of a directory that is not there
	case m.Result == "gone":
		part = []stage.Step{stage.Leave} // it unlinks a file that is not there
	}
	me, other := after.Waiters[i], after.Waiters[1-i]
	if err := p.runTo(i, comesFirst[me.Pc.Tag], part...); err != nil || m.Name == "sweep" {
		return err
	}
	abandoned := other.Health != "ok" || other.Pc.Tag == "LockDoorway"
	p.skipsScan[i] = m.Result == "behind" && abandoned
	if len(me.Blockers.Set) == 0 || abandoned {
		return nil
	}
	// The model leaves out a look at a live blocker. Here it must change nothing, and be repeated.
	return inTurn(
		func() error { return p.runTo(i, oneOf(stage.CheckTicket)) },
		func() error { return p.runTo(i, startsTest) })
}

// act makes the call at which m takes effect.
func (p *queuePlayer) act(i int, m graph.Move, before queueState) error {
	reach := func(step stage.Step) error {
		return inTurn(func() error { return p.runTo(i, oneOf(step)) }, func() error { return p.take(i, step, 0) })
	}
	switch m.Name {
	case "arrive":
		return inTurn(func() error { return p.begin(i, peer.WaitLock(p.path)) }, func() error { return reach(stage.CheckQueue) })
	case "mkdir":
		return p.makeQueue(i)
	case "draw", "seeDoorways", "scan":
		if m.Result == "gone" || m.Name == "scan" && p.skipsScan[i] {
			return nil
		}
		return reach(stage.Scan)
	case "sweep":
		if before.Waiters[i].Pc.Tag == "Rmdir" {
			return inTurn(func() error { return reach(stage.RemoveQueue) }, func() error { return reach(stage.RemoveFile) })
		}
		return reach(stage.RemoveFile)
	case "close":
		return p.do(i, peer.Unlock())
	case "noQueue":
		return p.answer(i, unix.ENOSPC)
	case "giveUp":
		return p.giveUp(i)
	}
	step, known := map[string]stage.Step{
		"create": stage.CreateDoorway, "lockDoorway": stage.LockDoorway, "rename": stage.TakeTicket, "check": stage.CheckTicket,
		"try": stage.Flock, "leave": stage.Leave, "rmdir": stage.RemoveQueue, "rmdirAgain": stage.RemoveQueue,
	}[m.Name]
	if !known {
		return unknown(m)
	}
	return reach(step)
}

// runTo runs waiter i until stop, or until it would act other than by one of part. A check
// of its ticket on the way is none of the model's, so it is kept from seeing that the ticket is gone.
func (p *queuePlayer) runTo(i int, stop func(*stage.Call) bool, part ...stage.Step) error {
	return p.steer(i,
		func(c *stage.Call) bool { return stop(c) || acts(c) && !slices.Contains(part, c.Step) },
		func(c *stage.Call) unix.Errno { return errnoIf(c.Is(stage.CheckTicket) && p.fileOf(i) == "", unix.EIO) })
}

// makeQueue runs the mkdir. It then has the waiter start over, with no tidying, until it
// is about to create a doorway whose token has the model's rank.
func (p *queuePlayer) makeQueue(i int) error {
	for {
		err := errors.Join(p.take(i, stage.MakeQueue, 0), p.advance(i, acts))
		if err != nil || !p.at(i).Is(stage.CreateDoorway) || ownerOf(p.at(i).Path) == i {
			return err
		}
		err = p.steer(i, oneOf(stage.MakeQueue), func(c *stage.Call) unix.Errno {
			return errnoIf(oneOf(stage.CreateDoorway, stage.RemoveQueue, stage.Scan)(c), unix.ENOENT)
		})
		if err != nil {
			return err
		}
	}
}

// giveUp ends the wait. The waiter notices after any number of looks, so until then every
// file and the lock are made to look held, and those looks change nothing.
func (p *queuePlayer) giveUp(i int) error {
	p.actors[i].Abandon()
	p.isHung = nil
	return p.steer(i, oneOf(stage.Leave), func(c *stage.Call) unix.Errno { return errnoIf(c.Op == trap.Flock, unix.EWOULDBLOCK) })
}

// fileOf returns waiter i's file, or "".
func (p *queuePlayer) fileOf(i int) string {
	entries, _ := os.ReadDir(p.queue())
	for _, entry := range entries {
		if ownerOf(entry.Name()) == i {
			return filepath.Join(p.queue(), entry.Name())
		}
	}
	return ""
}

func (p *queuePlayer) compare(d *differences, q queueState) {
	entries, err := os.ReadDir(p.queue())
	d.compare("the queue exists", !errors.Is(err, fs.ErrNotExist), q.Directory)
	for i, me := range q.Waiters {
		who := names[i : i+1]
		var files []string // each up to its pid or token
		for _, entry := range entries {
			if name := entry.Name(); ownerOf(name) == i && strings.HasPrefix(name, "c.") {
				files = append(files, "c")
			} else if ownerOf(name) == i {
				files = append(files, strings.Split(name, "-")[0])
			}
		}
		d.compare(who+"'s files", files, map[string][]string{"doorway": {"c"}, "ticket": {fmt.Sprint("t.", me.Order.Value)}}[me.File])

		at := p.at(i)
		if waits := !slices.Contains([]string{"Arrive", "Holding", "Done"}, me.Pc.Tag); waits != (at != nil) ||
			waits && !comesFirst[me.Pc.Tag](at) && (!p.skipsScan[i] || !at.Is(stage.Flock)) {
			d.compare(who+"'s next call", at, me.Pc.Tag)
		}
		if p.actors[i] != nil {
			p.compareLocks(d, i, q)
		}
	}
}

func (p *queuePlayer) compareLocks(d *differences, i int, q queueState) {
	in, me, who := p.actors[i], q.Waiters[i], names[i:i+1]
	held, err := in.Descriptors()
	if err != nil {
		*d = append(*d, err)
	}
	locks := func(name string) bool {
		return slices.ContainsFunc(held, func(x stage.Descriptor) bool { return x.Target == name && x.State == stage.Locked })
	}
	d.compare(who+" holds the lock", locks(p.path+".lock"), q.Lock == who)
	d.compare(who+" has locked its file", locks(p.fileOf(i)), me.File != "none" && me.Health != "dead" && me.Pc.Tag != "LockDoorway")
	d.compare(who+" was told that it has the path", !in.Dead() && in.Reply.OK && in.Reply.Op == "wait-lock", me.Pc.Tag == "Holding")
	if me.Pc.Tag == "Done" {
		d.compare(who+" has open", held, []string{})
	}
}
