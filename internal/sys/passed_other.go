//go:build !(linux || darwin || freebsd || netbsd || openbsd)

package sys

import "errors"

// Passing a socket by its descriptor number is a Unix convention.

func ListeningAt(int) string                  { return "" }
func BoundElsewhere(int, string, FileID) bool { return false }
func Adopt(int) (*Socket, error)              { return nil, errors.ErrUnsupported }
func CloseOnExec(int)                         {}
func (*Socket) Unblock()                      {}
