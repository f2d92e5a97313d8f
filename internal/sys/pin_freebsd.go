package sys

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// peerPID reads cr_pid, which x/sys does not name. It starts the pointer-sized union that
// ends struct xucred, and is 0 before FreeBSD 13.
func peerPID(fd int) (int, error) {
	cred, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(*(*int32)(unsafe.Add(unsafe.Pointer(cred), unsafe.Sizeof(*cred)-unsafe.Sizeof(uintptr(0))))), nil
}
