package solosock

import (
	"errors"
	"io/fs"

	"github.com/solosock/solosock/internal/queue"
	"github.com/solosock/solosock/internal/record"
	"github.com/solosock/solosock/internal/sys"
)

// A Status is what [Inspect] found. Each state's zero value is unknown.
type Status struct {
	Socket SocketState
	Lock   LockState
	// Owner is the holder of the lock or, if that is not held, the last one if it
	// never released it. It is nil if there is none or it cannot be named.
	Owner *Owner
	// Waiters counts the standbys in the queue, apart from dead and hung ones.
	Waiters int
	// Heir is the pid of the standby that the holder would hand its socket to, in that
	// standby's own PID namespace. It is 0 if there is none.
	Heir int
}

// A SocketState says what is at a socket path.
type SocketState int

// The socket states.
const (
	SocketUnknown   SocketState = iota
	SocketAbsent                // nothing
	SocketStale                 // a socket file that nobody has bound
	SocketLive                  // a socket that some process has bound
	SocketNotSocket             // another kind of file, or a symlink
)

func (s SocketState) String() string {
	return stateName(int(s), "absent", "stale", "live", "not-socket")
}

// A LockState says whether anybody holds a path's lock.
type LockState int

// The lock states.
const (
	LockUnknown LockState = iota
	LockFree
	LockHeld
)

func (s LockState) String() string { return stateName(int(s), "free", "held") }

func stateName(state int, known ...string) string {
	if state < 1 || state > len(known) {
		return "unknown"
	}
	return known[state-1]
}

// Inspect reports what is at sockPath and who holds its lock. It creates nothing
// and never takes the lock, so it cannot make a starter fail. What it cannot
// establish stays unknown; the only error is a path that is invalid. The answer may
// be out of date by the time it returns: to act on a path, take its lock.
//
// On Linux it also finds a holder that wrote no record, such as flock(1). Inside a
// container the kernel hides other containers' locks, so there a lock file that
// shows no holder is [LockUnknown], not [LockFree].
func Inspect(sockPath string) (Status, error) {
	p, err := newPath(sockPath)
	if err != nil {
		return Status{}, err
	}
	var st Status
	calls := realCalls()
	// The queue comes before the lock, or a standby that moves from one to the other could be missed in both.
	q := queue.At(p.queueDir(), calls.lstat)
	st.Waiters, st.Heir = len(q.Waiters()), q.Heir()
	st.Socket, _ = socketState(calls, p)
	st.Lock, st.Owner = inspectLock(calls, p)
	return st, nil
}

// WaiterPIDs returns the pids of the standbys that [Status.Waiters] counts, in the
// order in which they will be served. Each is in its own PID namespace, so like an
// [Owner] it is a hint for people. The only error is a path that is invalid.
func WaiterPIDs(sockPath string) ([]int, error) {
	p, err := newPath(sockPath)
	if err != nil {
		return nil, err
	}
	return queue.At(p.queueDir(), sys.Lstat).Waiters(), nil
}

func inspectLock(calls *seam, p path) (LockState, *Owner) {
	info, err := calls.lstat(p.lockName)
	if errors.Is(err, fs.ErrNotExist) {
		return LockFree, nil
	}
	if err != nil || info.Kind != sys.KindRegular {
		return LockUnknown, nil
	}
	held, pid := sys.Locked(p.lockName, info.ID)
	state := [...]LockState{sys.Unknown: LockUnknown, sys.Yes: LockHeld, sys.No: LockFree}[held]
	rec, recorded := peekRecord(p)
	switch {
	case pid > 0:
		// The kernel knows better than a record that an earlier owner left. A record of
		// that very process is local, even if the host has been renamed since.
		if !recorded || rec.PID != pid || rec.PIDNamespace != sys.PIDNamespace() {
			rec = record.Record{PID: pid, Host: sys.Hostname()}
		}
		holder := ownerOf(rec)
		holder.Liveness = liveness(pid)
		return state, asHolder(holder)
	case !recorded:
		return state, nil
	case state == LockHeld:
		return state, asHolder(ownerOf(rec))
	}
	return state, ownerOf(rec)
}

// peekRecord reads the record without creating or locking its file.
func peekRecord(p path) (record.Record, bool) {
	f, err := sys.OpenRead(p.lockName)
	if err != nil {
		return record.Record{}, false
	}
	defer f.Close() //nolint:errcheck // it was only read
	return readRecord(f)
}
