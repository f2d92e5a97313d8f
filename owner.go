package solosock

import (
	"os"
	"strconv"
	"time"

	"github.com/solosock/solosock/internal/escape"
	"github.com/solosock/solosock/internal/record"
	"github.com/solosock/solosock/internal/sys"
)

// An Owner is the process that holds a lock, or that last held it and did not
// release it. Process numbers are reused, so it is a hint for people: never signal
// or evict anybody on the strength of it.
type Owner struct {
	PID      int       // in the owner's own PID namespace
	Host     string    // with control characters escaped
	Since    time.Time // zero if not known
	Liveness Liveness
	Version  string // from [WithVersion], with control characters escaped; empty if none
}

// Liveness says whether an owner's process exists.
type Liveness int

// On Linux, an owner on another host or in another PID namespace is always unknown.
const (
	LivenessUnknown Liveness = iota
	LivenessAlive
	LivenessDead
)

func (l Liveness) String() string { return stateName(int(l), "alive", "dead") }

func liveness(pid int) Liveness {
	return [...]Liveness{sys.Unknown: LivenessUnknown, sys.Yes: LivenessAlive, sys.No: LivenessDead}[sys.Alive(pid)]
}

func (o *Owner) describe() string {
	s := "pid " + strconv.Itoa(o.PID)
	if o.Host != "" {
		s += " on " + o.Host
	}
	if o.Liveness == LivenessAlive && o.PID == os.Getpid() { // only a local owner is known to be alive
		s += " (this process)"
	}
	return s
}

// readOwner returns the owner recorded in f, or nil.
func readOwner(f sys.File) *Owner {
	r, ok := readRecord(f)
	if !ok {
		return nil
	}
	return ownerOf(r)
}

func ownerOf(r record.Record) *Owner {
	o := &Owner{PID: r.PID, Host: escape.Text(r.Host), Version: escape.Text(r.Version)}
	if r.Since != 0 {
		o.Since = time.Unix(r.Since, 0)
	}
	if isLocal(r) {
		o.Liveness = liveness(r.PID)
	}
	return o
}

// isLocal reports whether r's pid names the same process for us as for its writer.
func isLocal(r record.Record) bool {
	return r.IsLocal(record.Reader{Linux: sys.HasPIDNamespaces, Host: sys.Hostname(), PIDNamespace: sys.PIDNamespace()})
}

// asHolder drops a dead owner. Whoever holds the lock now wrote no record, or has
// not written it yet.
func asHolder(o *Owner) *Owner {
	if o != nil && o.Liveness == LivenessDead {
		return nil
	}
	return o
}

// recordedHolder returns the holder that p's record names, or nil.
func recordedHolder(p path) *Owner {
	r, ok := peekRecord(p)
	if !ok {
		return nil
	}
	return asHolder(ownerOf(r))
}

func ownRecord(version string) record.Record {
	return record.Record{PID: os.Getpid(), Host: sys.Hostname(), PIDNamespace: sys.PIDNamespace(), Since: time.Now().Unix(), Version: version}
}

// writeRecord replaces f's content with text, if that content is ours to replace:
// the file may be a pid file from before an upgrade, or a link to somebody's data.
// The lock works without a record, so failures are ignored.
func writeRecord(f sys.File, info sys.FileInfo, text string) {
	if info.Links != 1 {
		return
	}
	if info.Size > 0 {
		head := make([]byte, record.MaxFirstLine)
		if n, err := f.ReadStart(head); err != nil || !record.HasFirstLine(head[:n]) {
			return
		}
	}
	// Padding costs a fifth of what truncating does, and readers never see it empty.
	data := append(make([]byte, 0, 128), text...)
	if info.Size > record.Max {
		_ = f.Truncate()
	} else {
		for len(data) < int(info.Size) {
			data = append(data, '\n')
		}
	}
	_ = f.WriteStart(data)
}

func readRecord(f sys.File) (record.Record, bool) {
	buf := make([]byte, record.Max)
	n, err := f.ReadStart(buf)
	if err != nil {
		return record.Record{}, false
	}
	return record.Parse(buf[:n])
}
