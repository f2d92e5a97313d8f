package solosock

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

const hasPIDNamespaces = false

func pidNamespace() uint64 { return 0 }

func hostname() string {
	name, _ := os.Hostname()
	return name
}

// liveness waits on the process's handle, for no time at all. Opening it is not
// enough: a process that has exited can be opened while anybody holds a handle to it.
func liveness(pid int) Liveness {
	h, err := windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(pid))
	switch {
	case errors.Is(err, windows.ERROR_ACCESS_DENIED):
		return LivenessAlive
	case errors.Is(err, windows.ERROR_INVALID_PARAMETER):
		return LivenessDead
	case err != nil:
		return LivenessUnknown
	}
	defer windows.CloseHandle(h)
	switch event, _ := windows.WaitForSingleObject(h, 0); event {
	case uint32(windows.WAIT_TIMEOUT):
		return LivenessAlive
	case windows.WAIT_OBJECT_0:
		return LivenessDead
	}
	return LivenessUnknown
}
