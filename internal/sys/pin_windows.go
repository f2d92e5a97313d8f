package sys

import (
	"errors"
	"time"

	"golang.org/x/sys/windows"
)

const (
	HasLockTable = false
	CanTerminate = false
)

// A Process is pinned by a handle, which keeps its number from being reused.
type Process struct{ handle windows.Handle }

// Pin opens the process. One that started after the claim was made has a reused number.
func Pin(c Claim) (*Process, error) {
	if c.PID <= 0 {
		return nil, ErrUnseen
	}
	const rights = windows.SYNCHRONIZE | windows.PROCESS_QUERY_LIMITED_INFORMATION | windows.PROCESS_TERMINATE
	handle, err := windows.OpenProcess(rights, false, uint32(c.PID))
	if errors.Is(err, windows.ERROR_INVALID_PARAMETER) {
		return nil, ErrNotHolder
	} else if err != nil {
		return nil, err
	}
	p := &Process{handle}
	var started, unused windows.Filetime
	err = windows.GetProcessTimes(handle, &started, &unused, &unused, &unused)
	if err == nil && (started.Nanoseconds()/int64(time.Second) > c.Since || p.Holds() != Yes) {
		err = ErrNotHolder
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Holds says Yes until p exits, since Windows does not show a process's locks.
func (p *Process) Holds() Answer {
	switch event, _ := windows.WaitForSingleObject(p.handle, 0); event {
	case uint32(windows.WAIT_TIMEOUT):
		return Yes
	case windows.WAIT_OBJECT_0:
		return No
	}
	return Unknown
}

// Exiting has nobody to ask on Windows.
func Exiting(int) bool { return false }

func (*Process) Terminate() error { return errors.ErrUnsupported }

func (p *Process) Kill() error {
	// The handle has the right, so a denial means that p is ending already.
	if err := windows.TerminateProcess(p.handle, 1); !errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		return err
	}
	return nil
}

func (p *Process) Close() { _ = windows.CloseHandle(p.handle) }
