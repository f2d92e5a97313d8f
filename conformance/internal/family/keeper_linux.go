package family

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const keepFlag = "-family.keep"

// Main must be called first in main. In a keeper it does not return.
func Main() {
	if len(os.Args) < 3 || os.Args[1] != keepFlag {
		return
	}
	status, err := keep(os.Args[2:])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 127
	}
	os.Exit(status)
}

// keep runs argv, and returns its status, as a shell gives it, once no member is left.
func keep(argv []string) (status int, err error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("adopting orphans: %w", err)
	}
	if _, err := os.Stat(fmt.Sprintf("/proc/self/task/%d/children", os.Getpid())); err != nil {
		return 0, fmt.Errorf("this kernel does not list a process's children: %w", err)
	}
	first := exec.Command(argv[0], argv[1:]...)
	first.Stdout, first.Stderr = os.Stdout, os.Stderr
	first.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // a signal to its group spares the keeper
	if err := first.Start(); err != nil {
		return 0, err
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		for ; ; time.Sleep(5 * time.Millisecond) { // a member may fork meanwhile
			signalBelow(os.Getpid(), unix.SIGKILL)
		}
	}()
	for {
		var ended unix.WaitStatus
		switch pid, err := unix.Wait4(-1, &ended, 0, nil); {
		case errors.Is(err, unix.ECHILD):
			return status, nil
		case pid == first.Process.Pid && ended.Signaled():
			status = 128 + int(ended.Signal())
		case pid == first.Process.Pid:
			status = ended.ExitStatus()
		}
	}
}
