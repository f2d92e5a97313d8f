//go:build linux && (amd64 || arm64)

package replay

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
	"github.com/solosock/solosock/conformance/replay/internal/stage"
)

// A cast gives the language of each of the model's instances.
type cast [len(names)]string

// A player follows one trace with real processes, in a directory of its own.
type player struct {
	troupe *troupe
	cast   cast
	path   string
	roles  [len(names)]role

	// recorded gives the live process that the "current" and the "deleted" lock file
	// should name. The model leaves records out, since nothing rests on them.
	recorded map[string]int

	foreign     int    // the foreign server's socket, or -1
	foreignFile uint64 // the inode that its bind made
	pins        []*os.File
}

type role struct {
	*stage.Instance          // nil before its first move, and after a crash
	remnant         *remnant // set while it is dying
	file            uint64   // the inode that its latest bind made
	refusal         outcome  // what its request is going to report
	closing         bool     // that request is a close
	replacedStale   bool     // that request has removed a socket
	faulted         bool     // a call of that request was made to fail
	// held is what it had open after its latest move, and it cannot change that at rest.
	held []stage.Descriptor
	// holderDied is set if the holder that refusal names crashed before the reply. A dead
	// owner is never named, and the protocol leaves open when it is found alive.
	holderDied bool
}

// play follows tr and compares after every move. If all agree, it calls atEnd, if
// there is one, before it clears the stage. Its error shows the interleaving.
func play(troupe *troupe, tr trace, c cast, atEnd func(*player)) error {
	path, err := newPath()
	if err != nil {
		return err
	}
	p := &player{troupe: troupe, cast: c, path: path, recorded: map[string]int{}, foreign: -1}
	for n, s := range tr.states {
		if n == 0 {
			err = p.setUp(s.world.Path)
		} else {
			err = p.move(s.last, tr.states[n-1], s)
		}
		if err == nil {
			err = p.compare(s)
		}
		if err != nil {
			return errors.Join(&divergence{tr, c, n, err}, p.clear(false))
		}
	}
	if atEnd != nil {
		atEnd(p)
	}
	return p.clear(true)
}

func (p *player) setUp(start pathState) error {
	switch {
	case start.Kind == "file":
		return os.WriteFile(p.path, nil, 0o600)
	case start.Foreign == "listening":
		return errors.Join(p.foreignBind(), p.foreignListen())
	case start.Kind == "socket":
		return unix.Mknod(p.path, unix.S_IFSOCK|0o600, 0)
	}
	return nil
}

func (p *player) move(m move, before, after state) (err error) {
	i := m.instance()
	step, isCall := stepOf(m.Name)
	switch {
	case i < 0 && outsiders[m.Name] != nil:
		return outsiders[m.Name](p, after.world)
	case i >= 0 && m.Name == "crash":
		return p.crash(i, m.Result)
	case i >= 0 && m.Name == "exit":
		return p.exit(i)
	case i < 0 || !isCall:
		return fmt.Errorf("unknown action %q by %q", m.Name, m.Who)
	}

	r := &p.roles[i]
	if err := p.request(i, before.world.Instances[i].Pc.Tag); err != nil {
		return err
	}
	if step == stage.FindHeir && p.cast[i] == outsideLanguage && r.At.Is(stage.CheckSocket) {
		return nil // it has no handover, so it looks for no heir
	}
	if !r.At.Is(step) {
		return fmt.Errorf("%s's next call is %v, and in the model it is %s", m.Who, r.At, step)
	}
	var fault unix.Errno
	if m.Result == "fault" {
		fault, r.faulted = unix.EACCES, true
	}
	if err := r.Fail(fault); err != nil {
		return err
	}
	if r.refusal == (outcome{}) {
		r.refusal = p.refusal(m, step, before.world)
	}
	if step == stage.UnlinkStale {
		r.replacedStale = m.Result != "absent"
	}
	if me := after.world.Instances[i]; step == stage.CheckLock && m.Result == "ok" {
		p.recorded["current"] = r.PID()
	} else if me.Pc.Tag == "Unlock" && me.LockFd == "current" {
		delete(p.recorded, "current") // a deleted file has no link, so it is not written to
	}
	if step == stage.Bind && m.Result == "ok" {
		if r.file, err = p.pin(); err != nil {
			return err
		}
	}
	if err = r.RunUntil(modelled); err == nil {
		r.held, err = r.Descriptors()
	}
	return err
}

// modelled reports whether c is a move. The others run with the move before them.
func modelled(c *stage.Call) bool { return c.Main && c.Step != stage.Create }

// request plays the caller, for an instance that is waiting for one.
func (p *player) request(i int, pc string) (err error) {
	r := &p.roles[i]
	if r.Instance == nil {
		if r.Instance, err = p.troupe.take(p.cast[i]); err != nil {
			return err
		}
	}
	switch pc {
	case "Idle":
		*r = role{Instance: r.Instance}
		err = r.Begin(openShared(p.path, names[i:i+1]))
	case "Serving":
		r.closing = true
		err = r.Begin(peer.Close())
	}
	if err != nil {
		return err
	}
	return r.RunUntil(modelled)
}

// refusal returns the message that the protocol gives for m, if m is a refusal.
func (p *player) refusal(m move, step stage.Step, w world) outcome {
	switch m.Result {
	case "locked":
		return locked(p.path, p.recorded[w.Instances[m.instance()].LockFd])
	case "live":
		return live(p.path)
	case "not-socket":
		return notSocket(p.path)
	case "io":
		return failed(step, p.path, unix.ENOENT)
	case "fault":
		if step != stage.FindHeir {
			return failed(step, p.path, unix.EACCES)
		}
	}
	return outcome{}
}

// pin returns the inode at the path, and keeps ext4 from handing its number out again.
func (p *player) pin() (uint64, error) {
	f, err := os.OpenFile(p.path, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return 0, fmt.Errorf("after bind: %w", err)
	}
	p.pins = append(p.pins, f)
	var st unix.Stat_t
	err = unix.Fstat(int(f.Fd()), &st)
	return st.Ino, err
}

// clear ends every request, so that the peers can play again, or else kills them.
func (p *player) clear(reuse bool) (err error) {
	for i, r := range p.roles {
		if r.remnant != nil {
			err = errors.Join(err, unix.Close(r.remnant.fd))
		}
		if r.Instance == nil {
			continue
		}
		if reuse {
			err = errors.Join(err, r.Finish())
			if r.Reply.Op == "open" && r.Reply.OK {
				err = errors.Join(err, r.Begin(peer.Close()), r.Finish())
			}
		}
		if reuse && err == nil {
			err = p.troupe.giveBack(p.cast[i], r.Instance)
		} else {
			err = errors.Join(err, r.Kill())
		}
	}
	for _, f := range p.pins {
		err = errors.Join(err, f.Close())
	}
	if p.foreign >= 0 {
		err = errors.Join(err, unix.Close(p.foreign))
	}
	return errors.Join(err, os.RemoveAll(filepath.Dir(p.path)))
}
