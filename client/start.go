package client

import (
	"errors"
	"fmt"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/internal/escape"
	"github.com/solosock/solosock/internal/record"
	"github.com/solosock/solosock/internal/sys"
)

// step takes the turn, looks and starts, as far as it can now. It returns nil to have the
// path tried again.
func (c *call) step() error {
	if c.daemon.running() {
		return c.checkOwnVersion()
	}
	if mine, err := c.turn.take(c.sockPath + ".start"); err != nil {
		if st, _ := solosock.Inspect(c.sockPath); claimed(st) {
			return nil // a client that could not start the daemon can still wait for it
		}
		return c.startFailed(err)
	} else if !mine {
		return nil
	}
	st, err := solosock.Inspect(c.sockPath)
	if err != nil {
		return err
	}
	replacing := c.servesOutdated(st)
	if !replacing {
		if taken, err := c.taken(st); taken || err != nil {
			return err
		}
	}
	if c.daemon != nil {
		return c.exitedEarly()
	}
	if c.daemon, err = startDaemon(c.sockPath, c.command); err != nil {
		return c.startFailed(err)
	}
	c.replacing = replacing
	return nil
}

func (c *call) end() {
	c.turn.end()
	if c.daemon != nil {
		c.daemon.output.close()
	}
}

// claimed reports whether some instance has the path, or is next in line for it. One
// that is starting or draining holds the lock while nothing is served.
func claimed(st solosock.Status) bool {
	return st.Lock == solosock.LockHeld || st.Socket == solosock.SocketLive || st.Waiters > 0
}

// taken is claimed, except that where Inspect cannot see the lock, as in a container, it
// tries the lock to find out.
func (c *call) taken(st solosock.Status) (bool, error) {
	if claimed(st) || st.Lock == solosock.LockFree {
		return claimed(st), nil
	}
	// Taking the lock is the last resort, since it can turn a starting daemon away.
	lock, err := solosock.TryLock(c.sockPath)
	if errors.Is(err, solosock.ErrInUse) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	return false, lock.Close()
}

// servesOutdated reports whether the socket that st found belongs to an outdated holder.
// It reads the record afresh, since a version is recorded before its socket is live.
func (c *call) servesOutdated(st solosock.Status) bool {
	if st.Socket != solosock.SocketLive {
		return false
	}
	r, outdated := c.readRecord()
	vacant := r.PID == 0 || st.Owner == nil || st.Owner.Liveness == solosock.LivenessDead
	changingHands := vacant && st.Waiters > 0
	return outdated && !changingHands
}

// checkOwnVersion fails once the daemon that was started serves with an outdated version.
func (c *call) checkOwnVersion() error {
	isOwnAndOutdated := func() (string, bool) {
		r, outdated := c.readRecord()
		return r.Version, outdated && r.PID == c.daemon.pid && r.PIDNamespace == sys.PIDNamespace()
	}
	if _, so := isOwnAndOutdated(); !so {
		return nil
	}
	// It may have taken the lock with no version, and give one as it listens.
	st, _ := solosock.Inspect(c.sockPath)
	if version, so := isOwnAndOutdated(); so && st.Socket == solosock.SocketLive {
		return fmt.Errorf(`the daemon that was started for %s has version "%s", which is outdated too`, c.sockPath, version)
	}
	return nil
}

// readRecord returns the owner record, or the zero one, and whether its version is outdated.
// It precedes every connect of an upgrade, so it leaves out all else that Inspect does.
func (c *call) readRecord() (r record.Record, outdated bool) {
	if c.outdated == nil {
		return r, false
	}
	if f, err := sys.OpenRead(c.sockPath + ".lock"); err == nil {
		var buf [record.Max]byte
		if n, err := f.ReadStart(buf[:]); err == nil {
			r, _ = record.Parse(buf[:n])
		}
		_ = f.Close()
	}
	r.Version = escape.Text(r.Version)
	return r, c.outdated(r.Version)
}
