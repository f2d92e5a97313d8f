//go:build linux || darwin || freebsd || netbsd || openbsd

package client

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/internal/testenv"
)

// runToExit has DialOrStart start a command that never serves, and returns the call's error.
func runToExit(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	ctx, sock := setup(t)
	_, err := DialOrStart(ctx, sock, func() (*exec.Cmd, error) { return cmd, nil })
	if !errors.As(err, new(*exec.ExitError)) {
		t.Fatalf("got %v", err)
	}
	return err.Error()
}

func shell(script string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", "-c", script)
	cmd.Env = []string{}
	return cmd
}

// The client has a copy of a pipe that is not close-on-exec, as if it were inherited.
func TestDaemonGetsExtraFilesAndNoOthers(t *testing.T) {
	for _, lowest := range []int{0, 200, 2000} {
		ctx, sock := setup(t)
		r, w, err := os.Pipe()
		must(t, err)
		defer r.Close()
		spare, err := unix.FcntlInt(w.Fd(), unix.F_DUPFD, lowest)
		must(t, w.Close())
		if errors.Is(err, unix.EINVAL) {
			continue // it is beyond this machine's limit
		}
		must(t, err)

		lifeline, endDaemon := gate(t) // the daemon would end at once without it
		cmd := testenv.Self("slow daemon", sock)
		cmd.ExtraFiles = []*os.File{lifeline}
		conn, err := DialOrStart(ctx, sock, func() (*exec.Cmd, error) { return cmd, nil })
		must(t, err)
		pid := readPID(conn)

		if flags, err := unix.FcntlInt(uintptr(spare), unix.F_GETFD, 0); err != nil || flags != 0 {
			t.Errorf("the client's own descriptor has flags %d (%v)", flags, err)
		}
		must(t, unix.Close(spare))
		fd := int(r.Fd())
		must(t, unix.SetNonblock(fd, true))
		if n, err := unix.Read(fd, make([]byte, 1)); n != 0 {
			t.Errorf("the daemon keeps descriptor %d open: reading its pipe gave %v", spare, err)
		}
		must(t, unix.Kill(pid, 0))
		endDaemon()
		testenv.Until(t, "it is reaped", func() bool { return unix.Kill(pid, 0) != nil })
	}
}

func TestOnlyOutputsThatAreNotSetReachTheError(t *testing.T) {
	for _, c := range []struct {
		setOut, setErr bool
		ending, kept   string
	}{
		{false, false, `exit status 3; it wrote: out\nerr\x1b`, ""},
		{true, false, `exit status 3; it wrote: err\x1b`, "out\n"},
		{false, true, `exit status 3; it wrote: out`, "err\x1b\n"},
		{true, true, `exit status 3`, "out\nerr\x1b\n"},
	} {
		var kept strings.Builder
		cmd := shell(`echo out; printf 'err\033\n' >&2; exit 3`)
		cmd.Stdout = map[bool]io.Writer{true: &kept}[c.setOut]
		cmd.Stderr = map[bool]io.Writer{true: &kept}[c.setErr]
		if got := runToExit(t, cmd); !strings.HasSuffix(got, c.ending) || kept.String() != c.kept {
			t.Errorf("%+v: got %q, and kept %q", c, got, &kept)
		}
	}
}

func TestDaemonStartsWithNoTemporaryDirectory(t *testing.T) {
	t.Setenv("TMPDIR", testenv.Dir(t)+"/missing")
	if got := runToExit(t, shell(`echo lost && exit 3`)); !strings.HasSuffix(got, "exit status 3") {
		t.Errorf("got %s", got)
	}
}

func TestWorkingDirectory(t *testing.T) {
	here, chosen := testenv.Dir(t), testenv.Dir(t)
	t.Chdir(here)
	must(t, os.Symlink("/bin/sh", "sh"))
	t.Setenv("_", "./sh") // as a shell leaves it
	relative, withDir, withEnv := shell(`echo "$0"; pwd -P`), shell("pwd -P"), shell("pwd -P")
	relative.Path, relative.Args[0] = "./sh", "./sh"
	withDir.Dir = chosen
	withEnv.Env = []string{"LOG=./new.log"}
	for want, cmd := range map[string]*exec.Cmd{here + `/./sh\n/`: relative, chosen: withDir, here: withEnv} {
		if got := runToExit(t, cmd); !strings.HasSuffix(got, "; it wrote: "+want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// A chroot that cannot succeed shows that the attribute reached the child.
func TestProcessAttributesAreKept(t *testing.T) {
	ctx, sock := setup(t)
	cmd := shell("exit 3")
	cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: sock + ".missing"}
	_, err := DialOrStart(ctx, sock, func() (*exec.Cmd, error) { return cmd, nil })
	if !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.EPERM) {
		t.Errorf("got %v", err)
	}
}
