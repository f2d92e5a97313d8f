package sys

import (
	"errors"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// What package windows lacks of Winsock.
const (
	setNonblocking = 0x8004667e // FIONBIO
	pendingError   = 0x1007     // SO_ERROR
)

var selectProc = windows.NewLazySystemDLL("ws2_32.dll").NewProc("select")

// A socketSet is an fd_set with room for one socket.
type socketSet struct {
	count  uint32
	socket windows.Handle
}

// ProvesBound reports whether a connect was left pending, as only a bound socket can leave it.
func ProvesBound(err error) bool {
	return errors.Is(err, windows.WSAEWOULDBLOCK) || errors.Is(err, windows.WSAEINPROGRESS) || errors.Is(err, os.ErrDeadlineExceeded)
}

// Connect tries the address once and hangs up. Winsock reports even a refusal
// asynchronously, so it has to allow some time for the answer.
func Connect(address string, _ SocketType) error {
	return connectWithin(3*time.Second, windows.AF_UNIX, &windows.SockaddrUnix{Name: address})
}

// connectWithin is not net.DialTimeout, whose connect to a Unix socket blocks on Windows
// whatever its time limit.
func connectWithin(limit time.Duration, family int32, to windows.Sockaddr) error {
	s, err := windows.WSASocket(family, windows.SOCK_STREAM, 0, nil, 0, windows.WSA_FLAG_OVERLAPPED|windows.WSA_FLAG_NO_HANDLE_INHERIT)
	if err != nil {
		return err
	}
	defer windows.Closesocket(s) //nolint:errcheck // nothing was sent
	on, returned := uint32(1), uint32(0)
	if err := windows.WSAIoctl(s, setNonblocking, (*byte)(unsafe.Pointer(&on)), 4, nil, 0, &returned, nil, 0); err != nil {
		return err
	}
	if err := windows.Connect(s, to); !errors.Is(err, windows.WSAEWOULDBLOCK) {
		return err
	}
	connected, failed := socketSet{1, s}, socketSet{1, s}
	timeout := windows.NsecToTimeval(limit.Nanoseconds())
	ready, _, err := selectProc.Call(0, 0, uintptr(unsafe.Pointer(&connected)), uintptr(unsafe.Pointer(&failed)), uintptr(unsafe.Pointer(&timeout)))
	switch {
	case int32(ready) < 0:
		return err
	case int32(ready) == 0:
		return os.ErrDeadlineExceeded
	}
	code, err := windows.GetsockoptInt(s, windows.SOL_SOCKET, pendingError)
	if err == nil && code != 0 {
		err = windows.Errno(code)
	}
	return err
}
