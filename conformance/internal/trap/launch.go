//go:build linux && (amd64 || arm64)

package trap

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// launchFlag marks a run of this executable as a launcher. A filter can only be
// installed from inside, and os/exec runs no code of ours between fork and exec.
const launchFlag = "-trap.launch"

// Main must be called first in main or TestMain. In a process that was started by
// [Trap.Command] it becomes the program and does not return.
func Main() {
	if len(os.Args) < 3 || os.Args[1] != launchFlag {
		return
	}
	if err := launch(os.Args[2], os.Args[3:]); err != nil {
		fmt.Fprintln(os.Stderr, "trap:", err)
		os.Exit(1)
	}
}

// launch hands the filter's descriptor to the supervisor at address and becomes argv.
func launch(address string, argv []string) error {
	runtime.LockOSThread() // the filter belongs to one thread, which has to be the one that execs
	conn, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if err := unix.Connect(conn, &unix.SockaddrUnix{Name: address}); err != nil {
		return fmt.Errorf("reaching the supervisor: %w", err)
	}
	listener, err := installFilter()
	if err != nil {
		return fmt.Errorf("installing a seccomp filter: %w", err)
	}
	// Another thread sends it, since this one's sendmsg would wait for the supervisor.
	sent := make(chan error)
	go func() { sent <- unix.Sendmsg(conn, []byte{0}, unix.UnixRights(listener), nil, 0) }()
	if err := <-sent; err != nil {
		return fmt.Errorf("reaching the supervisor: %w", err)
	}
	return fmt.Errorf("running %s: %w", argv[0], syscall.Exec(argv[0], argv, os.Environ()))
}

// Without WAIT_KILLABLE_RECV, Go's preemption signals would withdraw a paused call
// and make it again.
const filterFlags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV

// Supported returns the reason why calls cannot be trapped here, or nil.
func Supported() error {
	// The kernel checks the flags before it follows the null pointer.
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, filterFlags, 0)
	if errors.Is(errno, unix.EFAULT) {
		return nil
	}
	return fmt.Errorf("seccomp user notification needs Linux 5.19 or later: %w", errno)
}

func installFilter() (int, error) {
	const (
		load   = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		ifSame = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		answer = unix.BPF_RET | unix.BPF_K

		numberOffset, archOffset = 0, 4 // in struct seccomp_data
	)
	program := []unix.SockFilter{
		{Code: load, K: archOffset},
		{Code: ifSame, K: auditArch, Jt: 1},
		{Code: answer, K: unix.SECCOMP_RET_KILL_PROCESS}, // its calls would pass unseen
		{Code: load, K: numberOffset},
	}
	for number := range signatures {
		program = append(program,
			unix.SockFilter{Code: ifSame, K: uint32(number), Jf: 1},
			unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	program = append(program, unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_ALLOW})

	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, filterFlags, uintptr(unsafe.Pointer(&filter)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}
