package client

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/internal/escape"
)

// A failure says more than its causes would, and still matches them.
type failure struct {
	text   string
	causes []error
}

func (f *failure) Error() string   { return f.text }
func (f *failure) Unwrap() []error { return f.causes }

// fail escapes the whole message, since any part of it may quote a name from outside.
func fail(text string, causes ...error) error { return &failure{escape.Text(text), causes} }

func (c *call) startFailed(cause error) error {
	return fail(fmt.Sprintf("starting the daemon for %s: %v", c.sockPath, cause), cause)
}

func (c *call) exitedEarly() error {
	text := fmt.Sprintf("the daemon for %s exited before it served: %v", c.sockPath, c.daemon.exit)
	if exit := new(exec.ExitError); errors.As(c.daemon.exit, &exit) && exit.Success() {
		text = "the daemon for " + c.sockPath + " exited with status 0 before it served; check that it listens on this path, and does not fork into the background"
	}
	if tail := c.daemon.output.tail(); tail != "" {
		text += "; it wrote: " + tail
	}
	return fail(text, c.daemon.exit)
}

func (c *call) giveUp(ctx context.Context, waited time.Duration, last error) error {
	text := fmt.Sprintf("%s was not served within %.1fs: %s (%v)", c.sockPath, waited.Seconds(), c.awaited(), ctx.Err())
	return fail(text, ctx.Err(), context.Cause(ctx), last)
}

// awaited says what stands between the call and a connection.
func (c *call) awaited() string {
	st, _ := solosock.Inspect(c.sockPath)
	ownerIsAlive := st.Owner != nil && st.Owner.Liveness == solosock.LivenessAlive
	switch {
	case c.servesOutdated(st):
		return holder(st) + " is outdated and has not been replaced"
	case st.Lock == solosock.LockHeld || st.Lock == solosock.LockUnknown && ownerIsAlive:
		return holder(st) + " holds the lock but does not accept"
	case st.Socket == solosock.SocketLive:
		return "its socket does not accept"
	case st.Waiters > 0:
		return fmt.Sprintf("a standby is queued but has not taken over (waiters: %d)", st.Waiters)
	case c.daemon.running():
		return fmt.Sprintf("the daemon that was started (pid %d) has not taken the path", c.daemon.pid)
	case c.turn.another:
		return "another client is starting the daemon"
	}
	return "nobody listens there"
}

func holder(st solosock.Status) string {
	switch o := st.Owner; {
	case o == nil || o.Liveness == solosock.LivenessDead:
		return "another instance"
	case o.Host == "":
		return fmt.Sprintf("pid %d", o.PID)
	default:
		return fmt.Sprintf("pid %d on %s", o.PID, o.Host)
	}
}
