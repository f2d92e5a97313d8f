// This file joins the released command's tests, and turns them on today's command.

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/internal/testenv"
)

func command(args ...string) *exec.Cmd { return exec.Command(os.Getenv("SOLOSOCK_TODAY"), args...) }

// expect checks the status. The command may reword what it says, so text is required
// only of a shell script under run, which reports what it was given.
func expect(t *testing.T, code int, text string, args ...string) string {
	t.Helper()
	cmd := command(args...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		t.Fatalf("%q said %q (%v), want exit code %d", args, out, err, code)
	}
	if strings.Contains(strings.Join(args, " "), "-- sh -c") && !strings.Contains(string(out), text) {
		t.Fatalf("%q said %q, want %q", args, out, text)
	}
	return string(out)
}

// The released tests give --group only a bad value, which an unknown flag would pass for.
func TestGroupIsAccepted(t *testing.T) {
	expect(t, 0, "", "run", "--group", fmt.Sprint(os.Getgid()), sockPath(t), "--", "true")
}

func TestJSONKeepsEveryKeyAndValue(t *testing.T) {
	sock := sockPath(t)
	compare := func(state string) {
		t.Helper()
		var was, is map[string]any
		out, err := commandReleased("status", "--json", sock).Output()
		must(t, err)
		must(t, json.Unmarshal(out, &was))
		must(t, json.Unmarshal([]byte(expect(t, 0, "", "status", "--json", sock)), &is))
		if advice, _ := is["next"].(string); advice != "" {
			was["next"] = advice
		}
		if !keeps(is, was) {
			t.Errorf("%s: got %v, where the release gives %v", state, is, was)
		}
	}
	compare("free")
	must(t, os.WriteFile(sock, nil, 0o600))
	compare("not a socket")
	must(t, os.Remove(sock))
	testenv.LeaveStale(t, sock)
	compare("stale")
	ln, err := solosock.OpenListener(sock)
	must(t, err)
	defer ln.Close()
	compare("served")
	testenv.Start(t, commandReleased("run", "--wait", "10m", sock, "--", "true"))
	testenv.AwaitTicket(t, sock)
	compare("with a standby")
}

// keeps reports whether two JSON values are equal, but for keys that were added.
func keeps(is, was any) bool {
	before, ok := was.(map[string]any)
	if !ok {
		return reflect.DeepEqual(is, was)
	}
	now, _ := is.(map[string]any)
	for key := range before {
		if value, ok := now[key]; !ok || !keeps(value, before[key]) {
			return false
		}
	}
	return true
}
