//go:build linux

package main

import (
	_ "embed"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/solosock/solosock/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.Main(m, func() {
		idle = testenv.Patience // so that a slow machine does not end a daemon between two steps
		main()
	})
}

// ondemand runs the command at a version, and returns what it printed.
func ondemand(t *testing.T, version string, args ...string) string {
	t.Helper()
	cmd := testenv.Self("command", args...)
	cmd.Env = append(cmd.Env, "ONDEMAND_VERSION="+version)
	out, err := cmd.CombinedOutput()
	if _, exited := err.(*exec.ExitError); !exited { //nolint:errorlint // package exec returns it bare
		testenv.Must(t, err)
	}
	return fmt.Sprintf("%d: %s", cmd.ProcessState.ExitCode(), strings.TrimSpace(string(out)))
}

func TestStartUpgradeAndStop(t *testing.T) {
	t.Setenv("XDG_RUNTIME_DIR", testenv.Dir(t))
	t.Cleanup(func() { ondemand(t, "1", "stop") })
	expect := func(got, format string, args ...any) {
		t.Helper()
		if want := fmt.Sprintf(format, args...); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	firstVisit := func(version string) (pid int) {
		t.Helper()
		said := ondemand(t, version)
		if _, err := fmt.Sscanf(said, "0: visitor 1 of daemon %d", &pid); err != nil {
			t.Fatalf("version %s did not get a new daemon: %s", version, said)
		}
		return pid
	}
	expect(ondemand(t, "9", "status"), "0: not running")
	old := firstVisit("9")
	expect(ondemand(t, "9"), "0: visitor 2 of daemon %d", old)
	expect(ondemand(t, "9", "status"), "0: running: pid %d, version 9", old)

	upgraded := firstVisit("10")
	expect(ondemand(t, "9"), "0: visitor 2 of daemon %d", upgraded)
	if said := ondemand(t, "9", "daemon"); !strings.HasPrefix(said, "1: ") || !strings.Contains(said, "in use") {
		t.Errorf("an old daemon was not turned away: %s", said)
	}
	expect(ondemand(t, "9", "status"), "0: running: pid %d, version 10", upgraded)

	expect(ondemand(t, "9", "stop"), "0: ")
	expect(ondemand(t, "9", "status"), "0: not running")
	expect(ondemand(t, "9", "stop"), "0: ")
	expect(ondemand(t, "9", "halt"), `1: ondemand: unknown subcommand "halt": give status, stop or none`)
	expect(ondemand(t, "1.5"), `1: ondemand: invalid version "1.5": give a whole number from 1 up`)
}

//go:embed glue.go
var glue string

// The manual promises this size: the lines after the imports that are neither blank nor comments.
func TestGlueIsShort(t *testing.T) {
	_, code, _ := strings.Cut(glue, "\n)\n")
	lines := 0
	for line := range strings.Lines(code) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "//") {
			lines++
		}
	}
	if t.Logf("%d lines", lines); lines == 0 || lines > 25 {
		t.Error("want at most 25")
	}
}
