package conformance

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// A refusal is a row of the protocol's tables. The suite spells them out for
// itself, so that the Go library is checked like any other.
type refusal struct{ code, message string }

var hostname, _ = os.Hostname()

// namedHolder is the part of a message that comes from the owner record.
var namedHolder = regexp.MustCompile(`: pid \d+( on .*)?$`)

// match requires a refusal. Its code and wording count only if those are claimed.
func (want refusal) match(t *testing.T, who string, reply peer.Reply) {
	t.Helper()
	if reply.OK {
		t.Fatalf("%s:\n got success\nwant %s: %s", who, want.code, want.message)
	}
	if !claimed(peer.Codes) {
		return
	}
	if !claimed(peer.Record) {
		reply.Message, want.message = namedHolder.ReplaceAllString(reply.Message, ""), namedHolder.ReplaceAllString(want.message, "")
	}
	if !recordsAreLocal() { // a process may not know its own record
		reply.Message, want.message = strings.TrimSuffix(reply.Message, thisProcess), strings.TrimSuffix(want.message, thisProcess)
	}
	if reply.Code != want.code || reply.Message != want.message {
		t.Fatalf("%s:\n got %s: %s\nwant %s: %s", who, reply.Code, reply.Message, want.code, want.message)
	}
}

func (want refusal) and(more string) refusal { return refusal{want.code, want.message + more} }

func locked(path string) refusal {
	return refusal{"locked", fmt.Sprintf("%s is in use by another instance (lock %[1]s.lock held)", path)}
}

func lockedBy(path string, holder *instance) refusal {
	return locked(path).and(fmt.Sprintf(": pid %d on %s", holder.PID, hostname))
}

// thisProcess follows lockedBy when the holder is the one who asks.
const thisProcess = " (this process)"

func live(path string) refusal { return refusal{"live", path + " is in use by another process"} }

func notSocket(path, kind string) refusal {
	want := refusal{"not-socket", fmt.Sprintf("refusing to remove %s: not a socket (%s)", path, kind)}
	if kind == "directory" {
		return want.and("; a container bind mount creates one when its source is missing, so mount the parent directory instead")
	}
	return want
}

func failed(step, file string, cause any) refusal {
	return refusal{"io", fmt.Sprintf("%s %s: %v", step, file, cause)}
}

func invalidPath(escaped, reason string) refusal {
	return refusal{"invalid-path", `invalid socket path "` + escaped + `": ` + reason}
}

func invalidOption(message string) refusal { return refusal{"invalid-option", message} }

func lost(path, why string) refusal { return refusal{"lost", path + " was lost: " + why} }
