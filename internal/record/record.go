// Package record turns the owner record into bytes and back.
package record

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A Record is the content of a lock file, format 1. It is a hint for people;
// exclusion never rests on it.
type Record struct {
	PID          int
	Host         string
	PIDNamespace uint64 // 0 if there is none
	Since        int64  // 0 if there is none
	Version      string // empty if there is none
}

const (
	magic    = "solosock " // what precedes the format's number
	Header   = magic + "1"
	Released = Header + "\npid=0\n"
	Max      = 4096 // how many bytes a reader takes
	maxPID   = math.MaxInt32
	maxSince = 253402300799 // the end of the year 9999
)

// MaxFirstLine is how many bytes HasFirstLine needs.
const MaxFirstLine = len(magic + "123456789\r\n")

// HasFirstLine reports whether data starts with the first line of a record, of any format.
func HasFirstLine(data []byte) bool {
	line, _, ended := strings.Cut(string(data), "\n")
	format, ours := strings.CutPrefix(strings.TrimSuffix(line, "\r"), magic)
	_, err := strconv.ParseUint(format, 10, 32)
	return ended && ours && err == nil && len(format) <= 9
}

// A Reader is the system on which a record is read.
type Reader struct {
	Linux        bool
	Host         string
	PIDNamespace uint64 // 0 if there is none, or it is not known
}

// IsLocal reports whether r's pid names the same process for the reader as for the writer.
// Only Linux compares hosts, because a Mac's name changes with its network.
func (r Record) IsLocal(to Reader) bool {
	return r.PIDNamespace == to.PIDNamespace && (!to.Linux || to.PIDNamespace != 0 && r.Host == to.Host)
}

func (r Record) String() string {
	text := append(make([]byte, 0, 128), Header+"\npid="...)
	text = strconv.AppendInt(text, int64(r.PID), 10)
	text = append(append(text, "\nhost="...), r.Host...)
	if r.PIDNamespace != 0 {
		text = strconv.AppendUint(append(text, "\npidns="...), r.PIDNamespace, 10)
	}
	text = strconv.AppendInt(append(text, "\nsince="...), r.Since, 10)
	if r.Version != "" {
		text = append(append(text, "\nversion="...), r.Version...)
	}
	return string(append(text, '\n'))
}

// Parse reports false for a released record and for anything malformed.
func Parse(data []byte) (Record, bool) {
	if len(data) >= Max {
		// A line that was cut short could read as another pid.
		data = data[:bytes.LastIndexByte(data[:Max], '\n')+1]
	}
	first, body, _ := strings.Cut(strings.TrimLeft(string(data), blanks+"\n"), "\n")
	if !utf8.Valid(data) || trim(first) != Header {
		return Record{}, false
	}
	var fields struct{ pid, host, pidns, since, version field } // no map: a client parses before each connect
	for line := range strings.SplitSeq(body, "\n") {
		key, value, found := strings.Cut(line, "=")
		f := new(field) // an unknown key's value is dropped
		switch key = trim(key); key {
		case "pid":
			f = &fields.pid
		case "host":
			f = &fields.host
		case "pidns":
			f = &fields.pidns
		case "since":
			f = &fields.since
		case "version":
			f = &fields.version
		}
		if f.given || !found && key != "" {
			return Record{}, false
		}
		*f = field{trim(value), true}
	}
	pid, pidOK := fields.pid.number(maxPID)
	pidns, pidnsOK := fields.pidns.number(math.MaxUint64)
	since, sinceOK := fields.since.number(maxSince)
	if !pidOK || !pidnsOK || !sinceOK || pid == 0 {
		return Record{}, false
	}
	return Record{PID: int(pid), Host: fields.host.text, PIDNamespace: pidns, Since: int64(since), Version: fields.version.text}, true
}

type field struct {
	text  string
	given bool
}

// number reads a field that was not given as 0.
func (f field) number(limit uint64) (uint64, bool) {
	if !f.given {
		return 0, true
	}
	n, err := strconv.ParseUint(f.text, 10, 64)
	return n, err == nil && len(f.text) <= 19 && n <= limit
}

const blanks = " \t\r"

func trim(s string) string { return strings.Trim(s, blanks) }
