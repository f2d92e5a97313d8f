//go:build linux && (amd64 || arm64)

package stage

import (
	"strings"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/trap"
)

// waiting has the steps that can come between any two of opening, and so say nothing
// of which of those is next.
var waiting = map[Step]bool{
	CheckQueue: true, MakeQueue: true, CreateDoorway: true, LockDoorway: true, Scan: true,
	TakeTicket: true, BecomeHeir: true, Touch: true, CheckTicket: true, PollAddress: true,
	TestFile: true, RemoveFile: true, CloseAddress: true, Leave: true, RemoveQueue: true,
}

func (k *classifier) queue() string { return k.path + ".queue" }

func (k *classifier) isAddress(name string) bool { return strings.HasPrefix(name, k.queue()+"/h.") }

// closing reports whether the request is one that may hand over.
func (k *classifier) closing() bool {
	return k.request == "close" || k.request == "drain" || k.request == "unlock"
}

// onQueue names a call on the queue's directory, or on a file in it.
func (k *classifier) onQueue(c *trap.Call, target string) (Step, bool) {
	const addressDigits = 8
	switch {
	case k.closing():
		return FindHeir, k.last != FindHeir
	case target == k.queue():
		return onQueueDirectory(c)
	case c.Op == trap.Open && strings.HasPrefix(target, k.queue()+"/c.") && c.OpenFlags()&unix.O_CREAT != 0:
		return CreateDoorway, true
	case k.token != "" && strings.HasSuffix(target, k.token):
		return onOwnFile(c)
	case k.token != "" && target == k.queue()+"/h."+k.token[:addressDigits]:
		if c.Op == trap.Unlink {
			return CloseAddress, true
		}
		return BecomeHeir, false
	case c.Op == trap.Unlink:
		return RemoveFile, true
	}
	return TestFile, c.Op == trap.Flock && c.Args[1]&unix.LOCK_SH != 0
}

func onQueueDirectory(c *trap.Call) (Step, bool) {
	switch {
	case c.Op == trap.Mkdir || c.Op == trap.Chmod:
		return MakeQueue, c.Op == trap.Mkdir
	case c.Op == trap.Rmdir:
		return RemoveQueue, true
	case c.Op == trap.Stat && c.Path != "":
		return CheckQueue, true
	}
	return Scan, c.Op == trap.Open
}

func onOwnFile(c *trap.Call) (Step, bool) {
	switch {
	case c.Op == trap.Flock && c.Args[1]&unix.LOCK_EX != 0:
		return LockDoorway, true
	case c.Op == trap.Rename:
		return TakeTicket, true
	case c.Op == trap.Touch:
		return Touch, true
	case c.Op == trap.Unlink || c.Op == trap.Close:
		return Leave, c.Op == trap.Unlink
	}
	return CheckTicket, c.Op == trap.Stat
}
