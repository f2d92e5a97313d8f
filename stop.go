package solosock

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/solosock/solosock/internal/backoff"
	"github.com/solosock/solosock/internal/queue"
	"github.com/solosock/solosock/internal/sys"
)

// A StopOption changes how [Stop] ends the holder.
type StopOption func(*stopOptions)

type stopOptions struct {
	kill  bool
	grace time.Duration
}

// WithKillAfter makes [Stop] kill a holder that has not let go d after it was asked to.
// The context must outlast d. Windows has no way to ask, so there it kills at once.
func WithKillAfter(d time.Duration) StopOption {
	return func(o *stopOptions) { o.kill, o.grace = true, d }
}

// Stop sends SIGTERM to the process that holds sockPath's lock, and returns once that
// process has let go. A successor is never touched, and nobody holding is success.
//
// It signals only where the kernel vouches that this very process holds the lock. Otherwise
// it signals nobody, and the error matches [errors.ErrUnsupported] and says why. So does
// the error on Windows, unless [WithKillAfter] is given.
//
// When ctx ends first, the error matches both ctx.Err() and [ErrInUse]. Under a context
// that is already cancelled it does nothing.
func Stop(ctx context.Context, sockPath string, opts ...StopOption) error {
	p, err := newPath(sockPath)
	if err != nil {
		return err
	}
	var o stopOptions
	for _, opt := range opts {
		if opt != nil {
			opt(&o)
		}
	}
	start := time.Now()
	h, err := pinHolder(ctx, p)
	if h == nil {
		return err
	}
	defer h.close()
	if o.kill && !sys.CanTerminate {
		o.grace = 0
	} else if err := h.terminate(); err != nil {
		return err
	}
	var pace backoff.Backoff
	for asked := time.Now(); !h.hasLetGo(); backoff.Sleep(ctx, pace.Next(backoff.PollLimit)) {
		if ctx.Err() != nil {
			msg := fmt.Sprintf("gave up stopping %s after %.1fs: pid %d has not let go", p.given, time.Since(start).Seconds(), h.pid)
			_, owner := inspectLock(realCalls(), p)
			return reworded{msg, errors.Join(locked(p, owner), ctx.Err(), context.Cause(ctx))}
		}
		if o.kill && time.Since(asked) >= o.grace {
			if err := h.signal(h.process.Kill); err != nil {
				return err
			}
		}
	}
	return nil
}

// A holder is a process that the kernel has shown to hold a lock. It is pinned, so its
// pid cannot come to mean another process.
type holder struct {
	path    path
	lock    sys.FileID
	pid     int
	process *sys.Process
}

// pinHolder runs the find and pin steps. It returns nil if nobody holds. A lock that is
// changing hands looks like one that cannot be vouched for, so a refusal must last to count.
func pinHolder(ctx context.Context, p path) (*holder, error) {
	if err := ctx.Err(); errors.Is(err, context.Canceled) {
		return nil, fmt.Errorf("stopping %s: %w", p.given, err)
	}
	var (
		pace    backoff.Backoff
		refusal string
		since   time.Time
	)
	for {
		looked := time.Now()
		h, patience, err := findHolder(p)
		if patience == 0 || ctx.Err() != nil {
			return h, err
		}
		if err.Error() != refusal {
			refusal, since = err.Error(), time.Now()
		} else if looked.Sub(since) >= patience {
			return nil, err
		}
		backoff.Sleep(ctx, pace.Next(backoff.PollLimit))
	}
}

// findHolder looks once. A refusal that may pass comes with the time to allow for that.
func findHolder(p path) (h *holder, patience time.Duration, err error) {
	id, held, err := testLock(p)
	if err != nil {
		return nil, 0, err
	}
	if !held {
		if state, _ := socketState(realCalls(), p); state != SocketLive {
			return nil, 0, nil
		}
		if patience = backoff.PollLimit; queue.At(p.queueDir(), sys.Lstat).Heir() != 0 {
			patience = queue.HungAfter // for the heir to claim the lock
		}
		return nil, patience, refuseToStop(p, errors.New("a process that does not hold the lock serves it"))
	}
	claim := claimOn(p, id)
	if claim.PID == os.Getpid() {
		return nil, 0, refuseToStop(p, errors.New("it is this process"))
	}
	process, err := sys.Pin(claim)
	switch {
	case err == nil:
		return &holder{path: p, lock: id, pid: claim.PID, process: process}, 0, nil
	case errors.Is(err, sys.ErrUnseen):
		return nil, backoff.PollLimit, refuseToStop(p, errors.New("its process cannot be seen from here"))
	case errors.Is(err, sys.ErrNotHolder):
		err = fmt.Errorf("pid %d took the lock but does not hold it; a child of it may", claim.PID)
	default:
		err = fmt.Errorf("pid %d cannot be examined: %w", claim.PID, err)
	}
	if patience = backoff.PollLimit; sys.Exiting(claim.PID) {
		patience = queue.HungAfter // for it to drop the lock
	}
	return nil, patience, refuseToStop(p, err)
}

// testLock says whether anybody holds the lock. Where the kernel will not tell, as in a
// container, it takes a shared lock for an instant.
func testLock(p path) (id sys.FileID, held bool, err error) {
	info, err := sys.Lstat(p.lockName)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return id, false, nil
	case err != nil:
		return id, false, lockFailed(p, "opening lock", err)
	case info.Kind != sys.KindRegular:
		return id, false, lockFailed(p, "opening lock", notRegular(info.Kind, nil))
	}
	if state, _ := sys.Locked(p.lockName, info.ID); state != sys.Unknown {
		return info.ID, state == sys.Yes, nil
	}
	f, err := sys.OpenRead(p.lockName)
	if err != nil {
		return id, false, explainOpenLock(realCalls(), p, err)
	}
	defer f.Close() //nolint:errcheck // it was only tested
	if err = f.LockShared(); errors.Is(err, sys.ErrBusy) {
		return info.ID, true, nil
	} else if err == nil {
		err = f.Unlock()
	}
	return id, false, lockFailed(p, "locking", err)
}

// claimOn returns who is said to hold the lock: by the kernel's table where there is one,
// and elsewhere by a local record. Neither is proof, which is left to sys.Pin.
func claimOn(p path, id sys.FileID) sys.Claim {
	claim := sys.Claim{Lock: id}
	if sys.HasLockTable {
		_, claim.PID = sys.Locked(p.lockName, id)
	} else if r, ok := peekRecord(p); ok && isLocal(r) {
		claim.PID, claim.Since = r.PID, r.Since
		claim.Address, _ = p.address()
	}
	return claim
}

func refuseToStop(p path, why error) error {
	return refuse(p, CodeUnsupported, "refusing to stop the holder of %s: %w", p.given, why)
}

// terminate asks h to end, if it still holds the lock.
func (h *holder) terminate() error {
	if !sys.CanTerminate {
		return refuseToStop(h.path, errors.New("this system can kill a process, but cannot ask it to end"))
	}
	return h.signal(h.process.Terminate)
}

func (h *holder) signal(send func() error) error {
	if h.process.Holds() != sys.Yes || !sys.HasLockTable && !h.isNamed() {
		return nil
	}
	return failed(h.path, "signalling the holder of", send())
}

func (h *holder) isNamed() bool { return claimOn(h.path, h.lock).PID == h.pid }

func (h *holder) hasLetGo() bool {
	if sys.HasLockTable {
		// The table names h for as long as its lock lasts, even if only a child still has it.
		return h.process.Holds() == sys.No && !h.isNamed()
	}
	if _, held, err := testLock(h.path); err == nil && !held {
		return true
	}
	// A record is marked released before the unlock, so only a successor's is proof.
	pid := claimOn(h.path, h.lock).PID
	return pid != h.pid && (pid != 0 || h.process.Holds() == sys.No)
}

func (h *holder) close() { h.process.Close() }
