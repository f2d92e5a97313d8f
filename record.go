package solosock

import (
	"bytes"
	"math"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// A record is the content of a lock file, format 1. It is a hint for people;
// exclusion never rests on it.
type record struct {
	pid   int
	host  string
	pidns uint64 // 0 if there is none
	since int64  // 0 if there is none
}

const (
	recordMagic    = "solosock "
	recordHeader   = recordMagic + "1"
	releasedRecord = recordHeader + "\npid=0\n"
	maxRecord      = 4096
	maxSince       = 253402300799 // the end of the year 9999
)

func ownRecord() string {
	return record{pid: os.Getpid(), host: hostname(), pidns: pidNamespace(), since: time.Now().Unix()}.String()
}

func (r record) String() string {
	pidns := ""
	if r.pidns != 0 {
		pidns = "\npidns=" + strconv.FormatUint(r.pidns, 10)
	}
	return recordHeader + "\npid=" + strconv.Itoa(r.pid) + "\nhost=" + r.host + pidns +
		"\nsince=" + strconv.FormatInt(r.since, 10) + "\n"
}

// writeRecord replaces f's content with text, if that content is ours to replace:
// the file may be a pid file from before an upgrade, or a link to somebody's data.
// The lock works without a record, so failures are ignored.
func writeRecord(f file, info fileInfo, text string) {
	if info.links != 1 {
		return
	}
	if info.size > 0 {
		head := make([]byte, len(recordMagic))
		if n, err := f.readStart(head); err != nil || string(head[:n]) != recordMagic {
			return
		}
	}
	// Padding costs a fifth of what truncating does, and readers never see it empty.
	if info.size > maxRecord {
		_ = f.truncate()
	} else if short := int(info.size) - len(text); short > 0 {
		text += strings.Repeat("\n", short)
	}
	_ = f.writeStart([]byte(text))
}

func readRecord(f file) (record, bool) {
	buf := make([]byte, maxRecord)
	n, err := f.readStart(buf)
	if err != nil {
		return record{}, false
	}
	return parseRecord(buf[:n])
}

// parseRecord reports false for a released record and for anything malformed.
func parseRecord(data []byte) (record, bool) {
	if len(data) >= maxRecord {
		// A line that was cut short could read as another pid.
		data = data[:bytes.LastIndexByte(data[:maxRecord], '\n')+1]
	}
	header, body, _ := strings.Cut(strings.TrimLeft(string(data), blanks+"\n"), "\n")
	if !utf8.Valid(data) || trim(header) != recordHeader {
		return record{}, false
	}
	fields := map[string]string{}
	for line := range strings.SplitSeq(body, "\n") {
		key, value, found := strings.Cut(line, "=")
		switch key = trim(key); {
		case !found && key != "":
			return record{}, false
		case key == "pid" || key == "host" || key == "pidns" || key == "since":
			if _, twice := fields[key]; twice {
				return record{}, false
			}
			fields[key] = trim(value)
		}
	}
	pid, pidOK := numberField(fields, "pid", math.MaxInt32)
	pidns, pidnsOK := numberField(fields, "pidns", math.MaxUint64)
	since, sinceOK := numberField(fields, "since", maxSince)
	if !pidOK || !pidnsOK || !sinceOK || pid == 0 {
		return record{}, false
	}
	return record{pid: int(pid), host: fields["host"], pidns: pidns, since: int64(since)}, true
}

// numberField reads a missing key as 0.
func numberField(fields map[string]string, key string, limit uint64) (uint64, bool) {
	text, found := fields[key]
	if !found {
		return 0, true
	}
	n, err := strconv.ParseUint(text, 10, 64)
	return n, err == nil && len(text) <= 19 && n <= limit
}

const blanks = " \t\r"

func trim(s string) string { return strings.Trim(s, blanks) }
