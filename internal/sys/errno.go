//go:build !plan9

package sys

import (
	"errors"
	"syscall"
)

// ErrPortableAddressInUse is what portable programs test for. On Windows it is not the system's own.
const ErrPortableAddressInUse = syscall.EADDRINUSE

// IsDiskFull reports whether err is for want of room or of quota.
func IsDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
