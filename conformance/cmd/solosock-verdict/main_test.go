//go:build linux && (amd64 || arm64)

package main

import (
	"encoding/xml"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/solosock/solosock/conformance/internal/trap"
	"github.com/solosock/solosock/internal/testenv"
)

// `make test-verdict` builds what these tests run.
var root, _ = filepath.Abs("../../..")

func built(name string) string { return root + "/build/" + name }

// A session is one run of the command, outside the checkout.
type session struct {
	*exec.Cmd
	t      *testing.T
	output strings.Builder
	tmp    string
}

func newSession(t *testing.T, args ...string) *session {
	s := &session{t: t, tmp: testenv.Dir(t)}
	testenv.Must(t, os.Chmod(s.tmp, 0o755))
	s.Cmd = exec.Command(built("solosock-verdict"), append([]string{"--junit", "junit.xml"}, args...)...)
	s.Dir, s.Stdout, s.Stderr = testenv.Dir(t), &s.output, &s.output
	s.Env = append(os.Environ(), "TMPDIR="+s.tmp, "PYTHONDONTWRITEBYTECODE=1", "PATH="+built("")+":"+os.Getenv("PATH"))
	return s
}

// ends runs the command, or waits for it, and requires that it leaves nothing behind.
func (s *session) ends(status int, phrases ...string) *session {
	s.t.Helper()
	if s.Process == nil {
		testenv.Must(s.t, s.Start())
	}
	if err := s.Wait(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		s.t.Fatal(err)
	}
	s.t.Log("\n" + s.output.String())
	if got := s.ProcessState.ExitCode(); got != status {
		s.t.Fatalf("exit status %d, want %d", got, status)
	}
	for _, phrase := range phrases {
		if !strings.Contains(s.output.String(), phrase) {
			s.t.Errorf("the output lacks %q", phrase)
		}
	}
	if left := s.processes(); left != nil {
		s.t.Errorf("still running: %q", left)
	}
	testenv.WantFiles(s.t, s.tmp)
	return s
}

// processes returns the command lines of those that have inherited the scratch directory.
func (s *session) processes() (commands []string) {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		if env, _ := os.ReadFile(dir + "/environ"); strings.Contains(string(env), "TMPDIR="+s.tmp+"/") {
			command, _ := os.ReadFile(dir + "/cmdline")
			commands = append(commands, string(command))
		}
	}
	return commands
}

func (s *session) report() (report junitReport) {
	s.t.Helper()
	text, err := os.ReadFile(s.Dir + "/junit.xml")
	testenv.Must(s.t, err)
	testenv.Must(s.t, xml.Unmarshal(text, &report))
	return report
}

func needTrap(t *testing.T) {
	t.Helper()
	if err := trap.Supported(); err != nil {
		testenv.Skip(t, err.Error())
	}
}

// python returns the interpreter itself. A version manager's python3 is a script that takes longer than a daemon.
func python(t *testing.T) string {
	t.Helper()
	path, err := exec.Command(testenv.Program(t, "python3"), "-c", "import sys; print(sys.executable, end='')").Output()
	testenv.Must(t, err)
	return string(path)
}
