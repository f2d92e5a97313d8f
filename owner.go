package solosock

import (
	"strconv"
	"time"
)

// An Owner is the process that holds a lock, or that last held it and did not
// release it. Process numbers are reused, so it is a hint for people: never signal
// or evict anybody on the strength of it.
type Owner struct {
	PID      int       // in the owner's own PID namespace
	Host     string    // with control characters escaped
	Since    time.Time // zero if not known
	Liveness Liveness
}

// Liveness says whether an owner's process exists.
type Liveness int

// An owner on another host or in another PID namespace is always unknown.
const (
	LivenessUnknown Liveness = iota
	LivenessAlive
	LivenessDead
)

func (l Liveness) String() string { return stateName(int(l), "alive", "dead") }

func (o *Owner) describe() string {
	s := "pid " + strconv.Itoa(o.PID)
	if o.Host != "" {
		s += " on " + o.Host
	}
	return s
}

// readOwner returns the owner recorded in f, or nil.
func readOwner(f file) *Owner {
	r, ok := readRecord(f)
	if !ok {
		return nil
	}
	return r.owner()
}

func (r record) owner() *Owner {
	o := &Owner{PID: r.pid, Host: escape(r.host)}
	if r.since != 0 {
		o.Since = time.Unix(r.since, 0)
	}
	if r.local() {
		o.Liveness = liveness(r.pid)
	}
	return o
}

// local reports whether r's pid means to us what it meant to its writer.
func (r record) local() bool {
	return r.host != "" && r.host == hostname() &&
		r.pidns == pidNamespace() && (r.pidns != 0 || !hasPIDNamespaces)
}

// asHolder drops a dead owner. Whoever holds the lock now wrote no record, or has
// not written it yet.
func asHolder(o *Owner) *Owner {
	if o != nil && o.Liveness == LivenessDead {
		return nil
	}
	return o
}
