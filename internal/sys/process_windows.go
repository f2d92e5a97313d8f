package sys

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

const HasPIDNamespaces = false

func PIDNamespace() uint64 { return 0 }

func Hostname() string {
	name, _ := os.Hostname()
	return name
}

// Alive waits on the process's handle, for no time at all. Opening it is not
// enough: a process that has exited can be opened while anybody holds a handle to it.
func Alive(pid int) Answer {
	h, err := windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(pid))
	switch {
	case errors.Is(err, windows.ERROR_ACCESS_DENIED):
		return Yes
	case errors.Is(err, windows.ERROR_INVALID_PARAMETER):
		return No
	case err != nil:
		return Unknown
	}
	defer func() { _ = windows.CloseHandle(h) }()
	switch event, _ := windows.WaitForSingleObject(h, 0); event {
	case uint32(windows.WAIT_TIMEOUT):
		return Yes
	case windows.WAIT_OBJECT_0:
		return No
	}
	return Unknown
}
