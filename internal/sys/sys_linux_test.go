package sys

import (
	"errors"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A seccomp filter on one thread makes fchmod fail there, as it may under WSL 1.
func TestSocketIsMadeWhereFchmodIsUnsupported(t *testing.T) {
	for answer, want := range map[unix.Errno]error{unix.EINVAL: nil, unix.ENOSYS: nil, unix.EOPNOTSUPP: nil, unix.EIO: unix.EIO} {
		t.Run(unix.ErrnoName(answer), func(t *testing.T) {
			runtime.LockOSThread() // never unlocked, so that the thread and its filter end with the test
			filter := []unix.SockFilter{
				{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
				{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_FCHMOD, Jf: 1},
				{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(answer)},
				{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
			}
			program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
			_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
			if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
				t.Skipf("needs seccomp: %v", errno)
			}
			s, err := NewSocket()
			if err == nil {
				err = s.Close()
			}
			if !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		})
	}
}
