//go:build netbsd || openbsd

package sys

import (
	"encoding/binary"
	"runtime"

	"golang.org/x/sys/unix"
)

// peerPID reads three 32-bit numbers, of which the pid is NetBSD's first and OpenBSD's last.
// x/sys has no call for either struct, so one for a larger struct supplies the buffer.
func peerPID(fd int) (int, error) {
	level, option, offset := 0, 3, 0 // LOCAL_PEEREID
	if runtime.GOOS == "openbsd" {
		level, option, offset = unix.SOL_SOCKET, 0x1022, 8 // SO_PEERCRED
	}
	buffer, err := unix.GetsockoptIPv6Mreq(fd, level, option)
	if err != nil {
		return 0, err
	}
	return int(binary.NativeEndian.Uint32(buffer.Multiaddr[offset:])), nil
}
