package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock"
)

// lingerLimit is how long a handover waits for workers that end just after their master.
const lingerLimit = time.Second

// adoptOrphans keeps all of the program's descendants below us, where they can be found.
// If it fails, so does the check in mayHandOver.
func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// mayHandOver reports whether there is an heir, and the socket of the program that has ended is
// fit for it: it still works, and no descendant has it. One that had would be a second server.
func mayHandOver(ln *solosock.Listener, path string) (may bool) {
	if st, _ := solosock.Inspect(path); st.Heir == 0 {
		return false
	}
	var adopting int32
	_, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_GET_CHILD_SUBREAPER, uintptr(unsafe.Pointer(&adopting)), 0)
	raw, err := ln.SyscallConn()
	if errno != 0 || adopting == 0 || err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) { may = awaitSurvivors(int(fd)) && !isShutDown(int(fd)) })
	return may
}

// awaitSurvivors reports whether no descendant has the socket, within lingerLimit.
func awaitSurvivors(socket int) bool {
	for deadline := time.Now().Add(lingerLimit); mayBeShared(socket); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// mayBeShared is false only if every descendant is known to be without the socket.
func mayBeShared(socket int) bool {
	for {
		pid, err := unix.Wait4(-1, nil, unix.WNOHANG|unix.WALL, nil)
		if errors.Is(err, unix.ECHILD) {
			return false
		} else if pid <= 0 {
			break
		}
	}
	self, _ := os.Readlink("/proc/self") // it has another number in the /proc of another PID namespace
	name, err := os.Readlink(fmt.Sprint("/proc/self/fd/", socket))
	survivors := family(os.Getpid())[1:]
	if err != nil || self != strconv.Itoa(os.Getpid()) || len(survivors) == 0 {
		return true
	}
	for _, pid := range survivors {
		dir := fmt.Sprint("/proc/", pid, "/fd/")
		fds, err := os.ReadDir(dir)
		if err != nil {
			return true
		}
		for _, fd := range fds {
			if target, err := os.Readlink(dir + fd.Name()); target == name || err != nil && !errors.Is(err, fs.ErrNotExist) {
				return true
			}
		}
	}
	// One of them may have forked, and then closed its own copy before we looked.
	return !slices.Equal(survivors, family(os.Getpid())[1:])
}

// isShutDown reports whether the program called shutdown, as some do to wake their accept.
// That acts on every copy of the socket, and for good.
func isShutDown(socket int) bool {
	poll := []unix.PollFd{{Fd: int32(socket), Events: unix.POLLRDHUP}}
	for {
		if _, err := unix.Poll(poll, 0); !errors.Is(err, unix.EINTR) {
			return err != nil || poll[0].Revents != 0
		}
	}
}
