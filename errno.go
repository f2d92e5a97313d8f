//go:build !plan9

package solosock

import (
	"errors"
	"syscall"
)

// errAddressInUse is what portable programs test for. On Windows it is not the system's own.
const errAddressInUse = syscall.EADDRINUSE

func isDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
