//go:build linux && (amd64 || arm64)

package replay

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/trap"
	"github.com/solosock/solosock/conformance/replay/internal/stage"
)

// plausible lists, for each operation, errors that Linux really gives and that the
// protocol has no special meaning for.
var plausible = map[trap.Op][]unix.Errno{
	trap.Open:     {unix.EMFILE, unix.EROFS, unix.ENOSPC, unix.EACCES},
	trap.Stat:     {unix.EIO, unix.ENOMEM},
	trap.Flock:    {unix.ENOLCK},
	trap.Read:     {unix.EIO},
	trap.Write:    {unix.ENOSPC},
	trap.Socket:   {unix.EMFILE, unix.ENOBUFS},
	trap.Connect:  {unix.EACCES, unix.ENOMEM},
	trap.Unlink:   {unix.EACCES, unix.EROFS},
	trap.Bind:     {unix.EACCES, unix.EROFS, unix.ENOSPC},
	trap.Chown:    {unix.EPERM, unix.EDQUOT},
	trap.Chmod:    {unix.EIO, unix.EROFS},
	trap.Listen:   {unix.EACCES},
	trap.Accept:   {unix.EMFILE},
	trap.Send:     {unix.ETOOMANYREFS},
	trap.Receive:  {unix.ENOMEM},
	trap.List:     {unix.EIO},
	trap.Rmdir:    {unix.EROFS},
	trap.Dup:      {unix.EMFILE},
	trap.Control:  {unix.EACCES}, // from a security module
	trap.Shutdown: {unix.EACCES},
	trap.Close:    {unix.EIO},
}

// messages is the table "Failed steps" of spec/protocol.md. A step that is not here
// has its failures ignored.
var messages = map[stage.Step]string{
	stage.OpenLock:      "opening lock PATH.lock: CAUSE",
	stage.Flock:         "locking PATH.lock: CAUSE",
	stage.CheckLock:     "checking lock PATH.lock: CAUSE",
	stage.Lstat:         "checking PATH: CAUSE",
	stage.ProbeDatagram: "refusing to remove PATH: connect: CAUSE",
	stage.ProbeStream:   "refusing to remove PATH: connect: CAUSE",
	stage.UnlinkStale:   "removing stale socket PATH: CAUSE",
	stage.Create:        "creating socket PATH: CAUSE",
	stage.Bind:          "binding PATH: CAUSE",
	stage.CheckBound:    "checking PATH: CAUSE",
	stage.Chown:         "setting group of PATH: CAUSE",
	stage.Chmod:         "setting mode of PATH: CAUSE",
	stage.Listen:        "listening on PATH: CAUSE",
	stage.CheckSocket:   "checking PATH: CAUSE",
	stage.UnlinkOwn:     "removing socket PATH: CAUSE",
	stage.CloseSocket:   "closing socket PATH: CAUSE",
	stage.Unlock:        "unlocking PATH.lock: CAUSE",
	stage.CloseLock:     "closing lock PATH.lock: CAUSE",
}

func failed(step stage.Step, path string, errno unix.Errno) outcome {
	message := strings.NewReplacer("PATH", path, "CAUSE", errno.Error()).Replace(messages[step])
	if step == stage.Chown && errno == unix.EPERM {
		message += fmt.Sprintf(" (this process is not a member of group %d)", group)
	}
	return outcome{"io", message}
}

// dispensable reports whether c is the runtime's own business, which it may survive:
// asking about a socket, or dropping a descriptor that has served its purpose.
func dispensable(c *stage.Call) bool {
	return !c.Main && (c.Op == trap.Control || c.Op == trap.Shutdown || c.Op == trap.Close)
}

func TestErrnoFromEveryCall(t *testing.T) {
	eachLanguage(t, func(t *testing.T, tr *troupe, language string) {
		named, ignored := 0, 0
		for _, r := range routes {
			calls := r.rehearse(t, tr, language)
			for i, c := range calls {
				if len(plausible[c.Op]) == 0 {
					t.Errorf("no errno is listed for %s", c)
				}
				for _, errno := range plausible[c.Op] {
					t.Run(fmt.Sprintf("%s/%d %s/%s", r.name, i, c, unix.ErrnoName(errno)), func(t *testing.T) {
						a := tr.scene(t).enter(language)
						want := r.reach(a, calls, i)
						if a.inject(errno, want) == want {
							ignored++
						} else {
							named++
						}
						r.recover(a, i)
					})
				}
			}
		}
		figure(t, "%s: nothing was left held after %d errnos, %d reported by step and %d ignored", language, named+ignored, named, ignored)
	})
}

// inject fails the paused call of a request that would have ended with want. It
// checks how it ends instead, and what is left.
func (a actor) inject(errno unix.Errno, want outcome) outcome {
	c := a.At
	// What it found at the path stays if it fails before it has removed that.
	var stays func() bool
	if a.occupant() != nil && (!a.made(stage.UnlinkStale) && !a.made(stage.Bind)) {
		stays = a.pin()
	}
	a.fail(errno)
	check(a.T, a.Finish())
	// A refusal that was already under way stands, whatever its clean-up meets.
	if messages[c.Step] != "" && want == (outcome{}) && (!dispensable(c) || !a.Reply.OK) {
		want = failed(c.Step, a.path, a.cause(c, errno))
	}
	a.finish(want)
	if undo, ok := undoing[c.Step]; ok && want.code == "io" {
		if got := a.stepsAfter(c); !slices.Equal(got, undo) {
			a.Fatalf("it undid its start by\n     %q\nwant %q", got, undo)
		}
	}

	switch {
	case a.Reply.Op == "close":
		if left := a.occupant() != nil; left != (c.Step == stage.CheckSocket || c.Step == stage.UnlinkOwn) {
			a.Fatalf("a socket is left: %v", left)
		}
	case a.Reply.OK:
		a.closeIfServing()
	case stays != nil && !stays():
		a.Fatal("what was at the path is gone")
	case stays == nil && a.occupant() != nil:
		a.Fatal("a socket is left")
	}
	a.holdsNothing()
	return want
}

// cause returns the error that the library gets when c fails with errno. Node looks
// a descriptor over before it adopts it, and says EINVAL whichever look fails.
func (a actor) cause(c *stage.Call, errno unix.Errno) unix.Errno {
	if a.language == "node" && c.Step == stage.Listen && slices.Contains([]string{"fstat", "getsockname", "getsockopt"}, c.Name) {
		return unix.EINVAL
	}
	return errno
}

// undoing gives the main calls that follow a failure once the socket has a file.
var undoing = map[stage.Step][]stage.Step{
	stage.CheckBound: {
		stage.CloseSocket, stage.Lstat, stage.ProbeDatagram, stage.ProbeStream, stage.UnlinkStale,
		stage.Unlock, stage.CloseLock,
	},
	stage.Chown:  closing,
	stage.Chmod:  closing,
	stage.Listen: closing,
}

var closing = []stage.Step{stage.CheckSocket, stage.UnlinkOwn, stage.CloseSocket, stage.Unlock, stage.CloseLock}

// stepsAfter returns the other steps whose main calls were made after c.
func (a actor) stepsAfter(c *stage.Call) (steps []stage.Step) {
	for _, later := range a.Calls[slices.Index(a.Calls, c):] {
		if later.Main && later.Step != c.Step {
			steps = append(steps, later.Step)
		}
	}
	return steps
}

// made reports whether the main call of step has run in this request.
func (a actor) made(step stage.Step) bool {
	for _, c := range a.Calls {
		if c != a.At && c.Is(step) {
			return true
		}
	}
	return false
}

// interruptible reports whether c can sleep. Nothing interrupts a call that cannot.
func interruptible(c *stage.Call) bool {
	return c.Op != trap.Socket && c.Op != trap.Dup && c.Op != trap.Listen && !dispensable(c) && c.Step != stage.Listen
}

// On a network or FUSE filesystem, a signal can interrupt any call.
func TestInterruptedCallIsRepeated(t *testing.T) {
	eachLanguage(t, func(t *testing.T, tr *troupe, language string) {
		repeats := 0
		for _, r := range routes {
			calls := r.rehearse(t, tr, language)
			for i, c := range calls {
				if !interruptible(c) {
					continue
				}
				t.Run(fmt.Sprintf("%s/%d %s", r.name, i, c), func(t *testing.T) {
					a := tr.scene(t).enter(language)
					want := r.reach(a, calls, i)
					fd := a.At.FD()
					a.fail(unix.EINTR)
					// Repeating a close could hit a descriptor that another thread has just got.
					if c.Op == trap.Close {
						check(t, a.Finish())
						if trap.Target(a.PID(), fd) != os.DevNull {
							t.Fatal("it closed the descriptor twice")
						}
					} else {
						if fmt.Sprint(a.At) != c.String() {
							t.Fatalf("it went on to %v", a.At)
						}
						a.finish(want)
						repeats++
					}
					a.closeIfServing()
					a.holdsNothing()
				})
			}
		}
		figure(t, "%s: %d interrupted calls were repeated, and no close", language, repeats)
	})
}
