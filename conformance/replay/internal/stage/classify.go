//go:build linux && (amd64 || arm64)

package stage

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/trap"
)

// A classifier names the calls of one process. A call's target and operation say
// most of it; where the protocol makes one call for several reasons, as with lstat,
// the step before decides.
type classifier struct {
	pid     int
	path    string
	request string // the op of the latest

	last    Step   // the latest step whose main call was made, those of waiting aside
	lock    int    // the descriptor of its latest flock
	owner   bool   // it is between check lock and unlock
	token   string // of its latest doorway
	newest  Step   // the step that made its latest socket
	server  string // the socket that is to be bound, or that was received
	bound   bool   // its bind succeeded, here or in the sender
	probe   string // the socket of the latest connect
	probing bool   // the datagram found a file, so the next socket is the stream probe
	retry   bool   // the no-follow chmod is unavailable, so the next lstat is its fallback's

	guard guardState
}

// classify returns no step for a call that is not the protocol's business.
func (k *classifier) classify(c *trap.Call) (step Step, main bool) {
	target := c.Path
	if target == "" {
		target = c.File
	}
	switch {
	case k.path == "":
		return "", false
	case c.Op == trap.Socket:
		k.newest = k.newSocket(c)
		return k.newest, false
	case target == k.path:
		return k.onPath(c)
	case target == k.path+".lock":
		return k.onLock(c)
	case target == k.queue() || strings.HasPrefix(target, k.queue()+"/"):
		return k.onQueue(c, filepath.Clean(target))
	case isSocket(target):
		return k.onSocket(c)
	case strings.HasPrefix(target, filepath.Dir(k.path)+"/"):
		return Stray, false
	}
	return "", false
}

// answered notes that c was let run, or was failed with errno.
func (k *classifier) answered(c *Call, errno unix.Errno) {
	if errno == unix.EINTR {
		return
	}
	k.retry = false
	if errno == 0 && c.Is(CreateDoorway) {
		k.token = strings.TrimPrefix(filepath.Base(c.Path), "c.")
	}
	if !c.Main || waiting[c.Step] {
		return
	}
	k.guardAnswered(c.Step, errno)
	k.last, k.probing = c.Step, false
	// Seccomp does not show results, but with everybody at rest they can be foreseen.
	switch c.Step {
	case CheckLock, Unlock:
		k.owner = c.Step == CheckLock
	case CloseSocket:
		k.server, k.bound = "", false
	case ProbeDatagram:
		k.probing = errno == 0 && exists(k.path)
	case Create:
		k.bound = false
	case Bind:
		k.bound = errno == 0 && !exists(k.path)
	case Chmod:
		k.retry = !c.Follows && (unavailable(errno) || c.Name == "fchmodat2" && !hasFchmodat2())
	}
}

func (k *classifier) onPath(c *trap.Call) (Step, bool) {
	// A C library may chmod through an O_PATH descriptor. Its open is what finds the file.
	if c.Op == trap.Open && c.OpenFlags()&unix.O_PATH != 0 || c.Path == "" && k.last == Chmod {
		return Chmod, c.Op == trap.Open
	}
	switch c.Op {
	case trap.Connect:
		k.probe = c.File
		if k.probing {
			return ProbeStream, true
		}
		return ProbeDatagram, true
	case trap.Bind:
		k.server = c.File
		return Bind, true
	case trap.Chown:
		if !c.Follows {
			return Chown, true
		}
	case trap.Chmod:
		return Chmod, true
	case trap.Unlink:
		if k.last == CheckSocket || k.last == CheckSpare {
			return UnlinkOwn, true
		}
		return UnlinkStale, true
	case trap.Stat:
		if !c.Follows {
			return k.lstat()
		}
		if k.last == Receive {
			return Receive, false // it follows the name that the offered socket has
		}
	}
	return Stray, false
}

func (k *classifier) lstat() (Step, bool) {
	switch {
	case k.last == Bind && (k.bound || !k.guard.running):
		return CheckBound, true
	case k.retry:
		return Chmod, false
	case k.guard.running && !k.guard.abandoned:
		return CheckSocket, true
	case !k.bound:
		return Lstat, true
	case k.last == Receive || k.last == CheckOffer:
		return CheckOffer, true
	case k.last == ListenAgain || (k.last == Offer || k.last == KeepSpare) && k.request == "listen":
		return CheckSpare, true
	}
	return CheckSocket, true
}

func (k *classifier) onLock(c *trap.Call) (Step, bool) {
	switch c.Op {
	case trap.Open:
		if c.Path != "" {
			return OpenLock, true
		}
	case trap.Flock:
		if c.Args[1]&unix.LOCK_UN != 0 {
			return Unlock, true
		}
		k.lock = c.FD()
		return Flock, true
	case trap.Close:
		return CloseLock, true
	case trap.Stat, trap.Read, trap.Write, trap.Control:
		switch {
		case c.Path != "" && c.Follows:
		case c.Path != "" && (k.last == Flock && k.hasLock() || k.last == CheckSocket && k.guard.running):
			return CheckLock, true
		case c.Path != "" || k.last == Flock:
			return Explain, false
		case k.last == OpenLock:
			return OpenLock, false
		case k.last == CheckLock:
			return Record, false
		default:
			return Release, false
		}
	}
	return Stray, false
}

// hasLock reports whether the latest flock succeeded.
func (k *classifier) hasLock() bool {
	state, _, _ := fileState(k.pid, k.lock)
	return state == Locked
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// unavailable reports whether the protocol takes err to mean that there is no
// no-follow chmod.
func unavailable(err error) bool {
	return errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EPERM)
}

var hasFchmodat2 = sync.OnceValue(func() bool {
	return !unavailable(unix.Fchmodat(unix.AT_FDCWD, "", 0, unix.AT_SYMLINK_NOFOLLOW))
})
