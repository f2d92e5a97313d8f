package solosock

import (
	"errors"
	"fmt"
	"net"

	"github.com/solosock/solosock/internal/escape"
	"github.com/solosock/solosock/internal/sys"
)

// Sentinels for [errors.Is].
var (
	// ErrInUse matches the codes [CodeLocked] and [CodeLive]: somebody else has the path.
	ErrInUse = errors.New("socket path is in use")
	// ErrLost matches [CodeLost].
	ErrLost = errors.New("socket path was lost")
)

// A Code says what kind of refusal an [Error] is. The strings are stable, and the
// same in every implementation.
type Code string

// The codes.
const (
	CodeLocked        Code = "locked"         // another instance holds the lock
	CodeLive          Code = "live"           // some process has a socket bound at the path
	CodeNotSocket     Code = "not-socket"     // another kind of file is at the path
	CodeInvalidPath   Code = "invalid-path"   // the path cannot be used
	CodeInvalidOption Code = "invalid-option" // a bad option, or a misused Lock
	CodeIO            Code = "io"             // a system call failed
	CodeLost          Code = "lost"           // a guarded listener cannot be repaired
	CodeUnsupported   Code = "unsupported"    // the platform lacks something
)

// An Error is a refusal. The system's own error, where there is one, is reachable
// through [errors.Is].
type Error struct {
	Code  Code
	Path  string // the socket path, as the caller spelled it
	Owner *Owner // for CodeLocked, the holder if known
	Err   error  // the step that failed and its cause; nil for CodeLocked and CodeLive
}

func (e *Error) Error() string {
	switch {
	case e.Code == CodeLocked:
		msg := fmt.Sprintf("%s is in use by another instance (lock %[1]s.lock held)", e.Path)
		if e.Owner != nil {
			msg += ": " + e.Owner.describe()
		}
		return msg
	case e.Code == CodeLive:
		return e.Path + " is in use by another process"
	case e.Err != nil:
		return e.Err.Error()
	}
	return e.Path + ": " + string(e.Code)
}

// Unwrap returns e.Err.
func (e *Error) Unwrap() error { return e.Err }

// Is matches e's code against [ErrInUse], [ErrLost] and [errors.ErrUnsupported].
// Whatever matches ErrInUse also matches [syscall.EADDRINUSE], as the error of [net.Listen]
// would, and on Windows WSAEADDRINUSE.
func (e *Error) Is(target error) bool {
	switch e.Code {
	case CodeLocked, CodeLive:
		return target == ErrInUse || target == sys.ErrPortableAddressInUse || target == sys.ErrAddressInUse
	case CodeLost:
		return target == ErrLost
	case CodeUnsupported:
		return target == errors.ErrUnsupported
	}
	return false
}

// refuse builds an Error about p. It escapes the whole message, since any part of it
// may quote a name from outside, the system's own errors included.
func refuse(p path, code Code, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if text := escape.Text(err.Error()); text != err.Error() {
		err = reworded{text, err}
	}
	return &Error{Code: code, Path: p.given, Err: err}
}

// failed reports a step that failed on the socket, or nil if cause is nil.
func failed(p path, step string, cause error) error {
	if cause == nil {
		return nil
	}
	return refuse(p, CodeIO, "%s %s: %w", step, p.given, cause)
}

// lockFailed is failed for the lock file.
func lockFailed(p path, step string, cause error) error {
	if cause == nil {
		return nil
	}
	return refuse(p, CodeIO, "%s %s.lock: %w", step, p.given, cause)
}

func invalidPath(p path, reason error) error {
	return refuse(p, CodeInvalidPath, `invalid socket path "%s": %w`, p.given, reason)
}

// live is the refusal for a socket that somebody has bound.
func live(p path) error { return &Error{Code: CodeLive, Path: p.given} }

func notSocket(p path, k sys.Kind) error {
	hint := ""
	if k == sys.KindDirectory {
		hint = "; a container bind mount creates one when its source is missing, so mount the parent directory instead"
	}
	return refuse(p, CodeNotSocket, "refusing to remove %s: not a socket (%s)%s", p.given, k, hint)
}

// A reworded error says more than its cause would, and still matches it.
type reworded struct {
	text  string
	cause error
}

func (e reworded) Error() string { return e.text }
func (e reworded) Unwrap() error { return e.cause }

// escapeAddr escapes the address in an error of package net, which holds the working
// directory if the path was relative. The type stays, since servers assert it.
func escapeAddr(err error) error {
	if op, ok := err.(*net.OpError); ok && op.Addr != nil { //nolint:errorlint // package net returns it bare
		op.Addr = &net.UnixAddr{Net: op.Addr.Network(), Name: escape.Text(op.Addr.String())}
	}
	return err
}

// locked is the refusal for a held lock whose record names owner.
func locked(p path, owner *Owner) error {
	return &Error{Code: CodeLocked, Path: p.given, Owner: asHolder(owner)}
}

func lost(p path, why string) error { return refuse(p, CodeLost, "%s was lost: %s", p.given, why) }

// join is errors.Join, except that a lone error stays the *Error that it is.
func join(first, second error) error {
	switch {
	case first == nil:
		return second
	case second == nil:
		return first
	}
	return errors.Join(first, second)
}
