package client

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/solosock/solosock/internal/sys"
)

// A daemon is a process that this client has started.
type daemon struct {
	pid     int
	started time.Time
	output  output
	exited  chan struct{}
	exit    error // never nil once exited is closed
}

// startDaemon starts the caller's command, cut loose from this process.
func startDaemon(sockPath string, command func() (*exec.Cmd, error)) (*daemon, error) {
	if command == nil {
		return nil, errors.New("no daemon function was given")
	}
	cmd, err := command()
	if err != nil {
		return nil, err
	}
	if cmd == nil {
		return nil, errors.New("the daemon function returned no command")
	}
	cmd.Cancel, cmd.WaitDelay = nil, 0 // or exec.CommandContext would kill it
	detach(cmd)
	if cmd.Dir == "" && !mayNeedDirectory(sockPath, cmd) {
		leaveDirectory(cmd)
	}
	out := capture(cmd)
	if err := cmd.Start(); err != nil {
		out.close()
		return nil, err
	}
	d := &daemon{pid: cmd.Process.Pid, started: time.Now(), output: out, exited: make(chan struct{})}
	go func() { // outlives the call, so that the daemon is not left a zombie
		if d.exit = cmd.Wait(); d.exit == nil {
			d.exit = &exec.ExitError{ProcessState: cmd.ProcessState}
		}
		close(d.exited)
	}()
	return d, nil
}

// running reports false for a nil d.
func (d *daemon) running() bool {
	if d == nil {
		return false
	}
	select {
	case <-d.exited:
		return false
	default:
		return true
	}
}

// leaveDirectory has cmd run in the root directory, where it pins no mount.
func leaveDirectory(cmd *exec.Cmd) {
	if cmd.Path != "" && !filepath.IsAbs(cmd.Path) {
		cwd, err := sys.Getwd()
		if err != nil {
			return
		}
		program, err := sys.Absolute(cwd, cmd.Path)
		if err != nil {
			return
		}
		if len(cmd.Args) > 0 && cmd.Args[0] == cmd.Path { // by which a program may find itself
			cmd.Args = slices.Concat([]string{program}, cmd.Args[1:])
		}
		cmd.Path = program
	}
	cmd.Dir = rootDirectory()
}

// mayNeedDirectory reports whether cmd is given something that looks like a relative path.
func mayNeedDirectory(sockPath string, cmd *exec.Cmd) bool {
	valueIsRelative := func(setting string) bool {
		_, value, _ := strings.Cut(setting, "=")
		return isRelativePath(value)
	}
	args := cmd.Args[min(1, len(cmd.Args)):]
	// A shell sets _ to the command as it was typed, which is nothing that the daemon needs.
	env := slices.DeleteFunc(cmd.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "_=") })
	return !filepath.IsAbs(sockPath) || slices.ContainsFunc(args, isRelativePath) ||
		slices.ContainsFunc(args, valueIsRelative) || slices.ContainsFunc(env, valueIsRelative)
}

// isRelativePath reports whether s names a file from the working directory, or one that
// could be made in a directory below it.
func isRelativePath(s string) bool {
	if s == "" || filepath.IsAbs(s) {
		return false
	}
	if _, err := os.Lstat(s); err == nil {
		return true
	}
	dir, _ := filepath.Split(s)
	info, err := os.Stat(dir)
	return err == nil && info.IsDir()
}
