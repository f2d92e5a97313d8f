//go:build linux && (amd64 || arm64)

package replay

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
	"github.com/solosock/solosock/conformance/replay/internal/graph"
	"github.com/solosock/solosock/conformance/replay/internal/stage"
)

// The models of Guard and of a handover both contain the listener's. This file has its part.

// differences collects what the kernel and a model disagree on.
type differences []error

func (d *differences) compare(what string, real, model any) {
	if real, model := fmt.Sprintf("%+v", real), fmt.Sprintf("%+v", model); real != model {
		*d = append(*d, fmt.Errorf("%s\n    really:       %s\n    in the model: %s", what, real, model))
	}
}

// actorOf returns the number of the instance that moves, or -1 for anybody else.
func actorOf(m graph.Move) int {
	if len(m.Who) != 1 {
		return -1
	}
	return strings.Index(names, m.Who)
}

func unknown(m graph.Move) error { return fmt.Errorf("unknown action %q by %q", m.Name, m.Who) }

// call makes the system call that m names, as actor i, and runs on until stop.
func (c *company) call(i int, m graph.Move, stop func(*stage.Call) bool) error {
	step, known := stepOf(m.Name)
	if !known {
		return unknown(m)
	}
	if err := c.take(i, step, errnoIf(m.Result == "fault", unix.EACCES)); err != nil {
		return err
	}
	return c.advance(i, stop)
}

// ordinary makes a move of the cleaner, or of an instance that only opens and closes.
// That one is shown no queue, so that it looks for no heir.
func (c *company) ordinary(m graph.Move, before world) (err error) {
	i := actorOf(m)
	switch {
	case m.Name == "deleteSocket":
		return unix.Unlink(c.path)
	case m.Name == "deleteLock":
		return unix.Unlink(c.path + ".lock")
	case i < 0:
		return unknown(m)
	case m.Name == "crash":
		return c.actors[i].Kill()
	case before.Instances[i].Pc.Tag == "Idle":
		err = c.begin(i, openShared(c.path, m.Who))
	case before.Instances[i].Pc.Tag == "Serving":
		err = c.actors[i].BeginClose()
	}
	if err = errors.Join(err, c.advance(i, modelled)); err != nil {
		return err
	}
	if m.Name == "findHeir" {
		return errors.Join(c.take(i, stage.FindHeir, unix.ENOENT), c.advance(i, modelled))
	}
	return c.call(i, m, modelled)
}

// compareFiles compares the path and the lock file.
func (c *company) compareFiles(d *differences, w world) {
	var st unix.Stat_t // zero if absent
	_ = unix.Lstat(c.path, &st)
	path := w.Path
	if path.Group == "given" && group == os.Getegid() {
		path.Group = "own" // a user with one group cannot tell them apart
	}
	d.compare("the path", (&player{foreign: -1}).observePath(&st), path)
	d.compare("the lock file exists", inode(c.path+".lock") != 0, w.LockFile)
	d.compare("the path leads to a bound socket", isBound(c.path),
		slices.ContainsFunc(w.Instances, func(x instanceState) bool { return x.AtPath }))
}

// compareNext compares what actor i does next with pc, a listener model's.
func (c *company) compareNext(d *differences, i int, pc string) {
	real := "Idle"
	switch in := c.actors[i]; {
	case in == nil || in.Dead():
	case in.At != nil:
		real = pcOf(in.At.Step)
	case in.Reply.OK && slices.Contains([]string{"open", "wait", "listen"}, in.Reply.Op):
		real = "Serving"
	}
	d.compare(names[i:i+1]+"'s next call", real, pc)
}

// holdings describes actor i's lock files, and the sockets that it has bound or received.
func (c *company) holdings(d *differences, i int) (held []string) {
	if c.actors[i] == nil {
		return nil
	}
	descriptors, err := c.actors[i].Descriptors()
	if err != nil {
		*d = append(*d, err)
	}
	seen := map[string]bool{} // runtimes duplicate a socket's descriptor
	for _, x := range descriptors {
		switch file, known := c.files[x.Target]; {
		case x.Target == c.path+".lock":
			which := map[bool]string{true: "current", false: "deleted"}[x.Inode == inode(x.Target)]
			held = append(held, describeLock(which, x.State == stage.Locked))
		case seen[x.Target]:
		case known:
			held = append(held, describeSocket(string(x.State), file == inode(c.path)))
		case x.State == stage.Listening:
			held = append(held, otherSocket)
		}
		seen[x.Target] = true
	}
	slices.Sort(held)
	return held
}

// otherSocket is one that was never bound to the path, such as an heir's address.
const otherSocket = "other socket"

// holdingsOf is holdings for the model's instances that one process plays.
func holdingsOf(instances ...instanceState) (held []string) {
	for _, x := range instances {
		if x.LockFd != "none" {
			held = append(held, describeLock(x.LockFd, x.Locked))
		}
		if x.Socket != "none" {
			held = append(held, describeSocket(x.Socket, x.AtPath))
		}
	}
	slices.Sort(held)
	return held
}

func describeLock(which string, locked bool) string {
	return fmt.Sprintf("%s lock file (locked: %v)", which, locked)
}

func describeSocket(state string, atPath bool) string {
	return fmt.Sprintf("%s socket (at the path: %v)", state, atPath)
}

// compareOrdinary compares an instance that ordinary moves.
func (c *company) compareOrdinary(d *differences, i int, x instanceState) {
	c.compareNext(d, i, x.Pc.Tag)
	d.compare(names[i:i+1]+" has open", c.holdings(d, i), holdingsOf(x))
}

// compareGreeting checks that a client reaches actor i.
func (c *company) compareGreeting(d *differences, i int) {
	got, err := peer.Who(c.path)
	d.compare("a client reaches", fmt.Sprint(got, " ", err), names[i:i+1]+" <nil>")
}
