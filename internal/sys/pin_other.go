//go:build !(linux || darwin || freebsd || netbsd || openbsd || windows)

package sys

const (
	HasLockTable = false
	CanTerminate = false
)

type Process struct{}

func Pin(Claim) (*Process, error) { return nil, errPlatform }
func Exiting(int) bool            { return false }
func (*Process) Holds() Answer    { return Unknown }
func (*Process) Terminate() error { return errPlatform }
func (*Process) Kill() error      { return errPlatform }
func (*Process) Close()           {}
