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
	"time"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
	"github.com/solosock/solosock/conformance/internal/trap"
	"github.com/solosock/solosock/conformance/replay/internal/stage"
)

// A company is the processes and files of one walk through the model of the queue, of
// Guard or of a handover.
type company struct {
	troupe *troupe
	cast   cast
	path   string
	actors [len(names)]*stage.Instance // nil before the first request

	// isHung says which of the queue's files are to look hung. Without it, none does.
	isHung func(name string) bool
	files  map[string]uint64 // the inode that each socket's bind made at the path
	opened []*os.File        // the test's own

	directories []string // the path's, and any other that the walk made
}

func (c *company) queue() string { return c.path + ".queue" }

// begin sends a request to actor i, which it starts if need be.
func (c *company) begin(i int, r peer.Request) (err error) {
	if c.actors[i] == nil || c.actors[i].Dead() {
		if c.actors[i], err = c.troupe.take(c.cast[i]); err != nil {
			return err
		}
	}
	return c.actors[i].Begin(r)
}

// at returns the call before which actor i is paused, or nil.
func (c *company) at(i int) *stage.Call {
	if c.actors[i] == nil {
		return nil
	}
	return c.actors[i].At
}

// answer fails actor i's paused call with errno, or lets it run if that is 0.
//
// A queue's file is given its time just before it is looked at. The library reads the clock
// before and after that look, so no delay can change what it concludes.
func (c *company) answer(i int, errno unix.Errno) error {
	call := c.at(i)
	if call == nil {
		return fmt.Errorf("%c has no call to make", names[i])
	}
	if call.Op == trap.Stat && filepath.Dir(call.Path) == c.queue() {
		touched := time.Now()
		if c.isHung != nil && c.isHung(filepath.Base(call.Path)) {
			touched = touched.Add(-time.Hour)
		}
		if err := os.Chtimes(call.Path, time.Time{}, touched); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	binds := call.Is(stage.Bind) && errno == 0 && inode(c.path) == 0
	if err := c.actors[i].Fail(errno); err != nil || !binds {
		return err
	}
	// Keeping the file open keeps ext4 from handing its number out again.
	_, err := c.open(c.path, unix.O_PATH|unix.O_NOFOLLOW)
	c.files[call.File] = inode(c.path)
	return err
}

// take answers actor i's next call, which must be the main one of step.
func (c *company) take(i int, step stage.Step, errno unix.Errno) error {
	if !c.at(i).Is(step) {
		return fmt.Errorf("%c's next call is %v, and in the model it is %s", names[i], c.at(i), step)
	}
	return c.answer(i, errno)
}

// advance runs actor i's calls until stop accepts the paused one, or the request ends.
func (c *company) advance(i int, stop func(*stage.Call) bool) error {
	return c.steer(i, stop, func(*stage.Call) unix.Errno { return 0 })
}

// steer is advance, with each call's answer chosen by errno.
func (c *company) steer(i int, stop func(*stage.Call) bool, errno func(*stage.Call) unix.Errno) error {
	const mostCalls = 2000
	for n := 0; c.at(i) != nil && !stop(c.at(i)); n++ {
		if n == mostCalls {
			return fmt.Errorf("%c has made %d calls, and has not come to the model's next", names[i], n)
		}
		if err := c.answer(i, errno(c.at(i))); err != nil {
			return err
		}
	}
	return nil
}

// do runs a request to its end, which must be success.
func (c *company) do(i int, r peer.Request) error {
	err := inTurn(func() error { return c.begin(i, r) }, func() error { return c.advance(i, oneOf()) })
	if err == nil && !c.actors[i].Reply.OK {
		return fmt.Errorf("%c was told %s", names[i], c.actors[i].Reply)
	}
	return err
}

// oneOf accepts the main calls of steps.
func oneOf(steps ...stage.Step) func(*stage.Call) bool {
	return func(c *stage.Call) bool { return slices.ContainsFunc(steps, c.Is) }
}

// modelledBut is modelled, less the steps that a model takes as part of the move before.
func modelledBut(steps ...stage.Step) func(*stage.Call) bool {
	return func(c *stage.Call) bool { return modelled(c) && !slices.Contains(steps, c.Step) }
}

// inTurn stops at the first error.
func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// open opens a file until the walk ends.
func (c *company) open(name string, flags int) (fd int, err error) {
	f, err := os.OpenFile(name, flags, 0o600)
	if err != nil {
		return -1, err
	}
	c.opened = append(c.opened, f)
	return int(f.Fd()), nil
}

// inode returns 0 if nothing is there.
func inode(name string) uint64 {
	var st unix.Stat_t
	_ = unix.Lstat(name, &st)
	return st.Ino
}

// clear ends every request, so that the peers can play again, or else kills them.
func (c *company) clear(reuse bool) (err error) {
	for i, in := range c.actors {
		if in == nil {
			continue
		}
		if reuse && !in.Dead() && !in.Abandoned() {
			err = errors.Join(err, c.dismiss(i), c.troupe.giveBack(c.cast[i], in))
		} else {
			err = errors.Join(err, in.Kill())
		}
	}
	for _, f := range c.opened {
		err = errors.Join(err, f.Close())
	}
	for _, directory := range c.directories {
		err = errors.Join(err, os.RemoveAll(directory))
	}
	return err
}

// dismiss has actor i let go of everything. A waiter that can neither see the queue nor lock gives up.
func (c *company) dismiss(i int) error {
	in := c.actors[i]
	finish := func() error {
		return c.steer(i, oneOf(), func(call *stage.Call) unix.Errno {
			return errnoIf(call.Is(stage.Scan) || call.Step == stage.TestFile && call.Op == trap.Stat || call.Is(stage.Flock), unix.EACCES)
		})
	}
	var err error
	if in.Guarding() {
		err = in.BeginClose()
	}
	for _, r := range []peer.Request{peer.Close(), peer.Unlock()} {
		err = errors.Join(err, finish())
		held, _ := in.Descriptors()
		needed := slices.ContainsFunc(held, func(d stage.Descriptor) bool {
			return r.Op == "unlock" || strings.HasPrefix(d.Target, "socket:")
		})
		if err == nil && needed {
			err = in.Begin(r)
		}
	}
	return errors.Join(err, finish())
}

func errnoIf(fails bool, errno unix.Errno) unix.Errno {
	if fails {
		return errno
	}
	return 0
}
