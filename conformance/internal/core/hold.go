//go:build linux && (amd64 || arm64)

package core

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/trap"
)

// intercept sees each trapped call of an instance before it runs.
func (t *trial) intercept(in *instance, c *trap.Call) {
	step := t.describe(c)
	if step == "" {
		in.gate.note(c)
		_ = c.Continue() // it fails only if the instance is gone
		return
	}
	_ = t.look() // so no socket comes and goes unseen; the trial's own look reports a failure
	in.gate.pass(step, c)
}

// describe names a call if it is a step: one that another instance could notice, or be noticed by.
func (t *trial) describe(c *trap.Call) string {
	file := c.Path
	if file == "" {
		file = c.File
	}
	_, suffix, named := strings.Cut(file, socketName) // a daemon may spell the directory its own way
	if named {
		file = "PATH" + suffix
	} else if rest, inside := strings.CutPrefix(file, t.dir+"/"); inside {
		file, named = "DIR/"+rest, true
	}
	switch {
	case c.Op == trap.Listen:
		return c.Name
	case c.Op == trap.Flock, c.Name == "fcntl" && isLocking(c.Args[1]): // a lock may be kept anywhere
		return c.Name + " " + file
	case !named, c.Op == trap.Control, c.Op == trap.Dup, c.Op == trap.Stat && c.Path == "":
		return ""
	}
	return string(c.Op) + " " + file
}

func isLocking(command uint64) bool {
	switch command {
	case unix.F_SETLK, unix.F_SETLKW, unix.F_OFD_SETLK, unix.F_OFD_SETLKW:
		return true
	}
	return false
}

// heldStarting starts an instance, and holds it before the step that has the trial's number.
func (t *trial) heldStarting(command []string) *instance {
	t.need(t.trapped)
	alone := !slices.ContainsFunc(t.instances, func(in *instance) bool { return !in.Ended() })
	in := t.launch(command, t.N)
	if alone { // it has nothing to wait for, however long it sleeps
		t.await(func() bool { return t.hasListened(in) || in.Ended() || in.gate.holding() != "" })
	}
	t.need(t.finish(in) == isHeld)
	t.Staged = true
	t.tell("%s starts, and is held before: %s", in.name, in.gate.holding())
	return in
}

// heldClosing is the same for the close of a new owner.
func (t *trial) heldClosing(command []string) *instance {
	t.need(t.trapped && t.closes)
	in := t.owner(command)
	t.finish(in)
	in.gate.arm(t.N)
	t.terminate(in)
	t.await(func() bool { return in.Ended() || in.gate.holding() != "" })
	t.need(in.gate.holding() != "")
	t.Staged = true
	t.tell("%s is sent SIGTERM, and is held before: %s", in.name, in.gate.holding())
	return in
}

// release lets a held instance go on, and then lets its opponent react.
func (t *trial) release(in, opponent *instance) {
	if t.hasListened(opponent) {
		t.finish(opponent) // if it lost its socket before a chmod, it would exit and hide the theft
	}
	in.gate.open()
	if in.terminated {
		t.awaitExit(in)
		t.tell("%s goes on, and exits", in.name)
	} else {
		t.tell("%s goes on, and %s", in.name, t.outcome(in))
	}
	t.settle(opponent)
}
