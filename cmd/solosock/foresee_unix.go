//go:build linux || darwin || freebsd || netbsd || openbsd

package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/solosock/solosock"
)

// foresee returns the failure that j would meet only after it had stopped the holder.
func (j job) foresee() error {
	if err := checkScript(j.program); err != nil {
		return cannotRun(fmt.Errorf("exec %s: %w", j.program, err))
	}
	if st, _ := solosock.Inspect(j.path); st.Socket == solosock.SocketNotSocket {
		return fmt.Errorf("refusing to remove %s: not a socket", j.path)
	}
	if _, err := mayOpen(j.path + ".lock"); err != nil && hasLockFile(j.path) {
		return fmt.Errorf("opening lock %s.lock: %w", j.path, err)
	}
	if j.group != "" && !mayGiveToGroup(dirOf(j.path), j.group) {
		return fmt.Errorf("setting group of %s: %w (this process is not a member of group %s)", j.path, syscall.EPERM, j.group)
	}
	return nil
}

// checkScript requires that a program which is text names an interpreter that can be run.
// Any other program passes, and so does one that we may run but not read.
func checkScript(program string) error {
	f, err := os.OpenFile(program, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil //nolint:nilerr // only exec can tell
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(f, 256))
	line, _, _ := strings.Cut(string(head), "\n")
	line, isScript := strings.CutPrefix(line, "#!")
	// A carriage return is part of the name to the kernel, so it is no separator here.
	words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' })
	switch {
	case !isScript && bytes.IndexByte(head, 0) >= 0:
		return nil
	case !isScript || len(words) == 0:
		return fmt.Errorf("%w; a script needs a first line such as #!/bin/sh", syscall.ENOEXEC)
	}
	_, err = exec.LookPath(words[0])
	if err == nil && filepath.Base(words[0]) == "env" && len(words) == 2 && words[1][0] != '-' {
		_, err = exec.LookPath(words[1])
	}
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return fmt.Errorf("its interpreter: %w", err)
	}
	return nil
}

// mayGiveToGroup tries the chown on a pipe, so that the kernel applies its own rules.
func mayGiveToGroup(dir, group string) bool {
	gid, err := strconv.Atoi(group)
	if err != nil {
		g, err := user.LookupGroup(group)
		if err != nil {
			return true
		}
		gid, _ = strconv.Atoi(g.Gid)
	}
	if _, dirGID := ownerOf(dir); dirGID == gid {
		if info, err := os.Stat(dir); err == nil && info.Mode()&fs.ModeSetgid != 0 {
			return true // the socket is born with that group
		}
	}
	r, w, err := os.Pipe()
	if err != nil {
		return true
	}
	defer r.Close()
	defer w.Close()
	return !errors.Is(r.Chown(-1, gid), syscall.EPERM)
}
