package solosock

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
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
	CodeInvalidOption Code = "invalid-option" // a bad mode or group, or a misused Lock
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
func (e *Error) Is(target error) bool {
	switch e.Code {
	case CodeLocked, CodeLive:
		return target == ErrInUse
	case CodeLost:
		return target == ErrLost
	case CodeUnsupported:
		return target == errors.ErrUnsupported
	}
	return false
}

// refuse builds an Error about p.
func (p *path) refuse(code Code, format string, args ...any) error {
	return &Error{Code: code, Path: p.given, Err: fmt.Errorf(format, args...)}
}

// failed reports a step that failed on the socket, or nil if cause is nil.
func (p *path) failed(step string, cause error) error {
	if cause == nil {
		return nil
	}
	return p.refuse(CodeIO, "%s %s: %w", step, p.given, cause)
}

// lockFailed is failed for the lock file.
func (p *path) lockFailed(step string, cause error) error {
	if cause == nil {
		return nil
	}
	return p.refuse(CodeIO, "%s %s.lock: %w", step, p.given, cause)
}

func (p *path) invalid(reason error) error {
	return p.refuse(CodeInvalidPath, `invalid socket path "%s": %w`, escape(p.given), reason)
}

func (p *path) live() error { return &Error{Code: CodeLive, Path: p.given} }

func (p *path) notSocket(k kind) error {
	hint := ""
	if k == kindDirectory {
		hint = "; a container bind mount creates one when its source is missing, so mount the parent directory instead"
	}
	return p.refuse(CodeNotSocket, "refusing to remove %s: not a socket (%s)%s", p.given, k, hint)
}

// A reworded error says more than its cause would, and still matches it.
type reworded struct {
	text  string
	cause error
}

func (e reworded) Error() string { return e.text }
func (e reworded) Unwrap() error { return e.cause }

// escape makes control characters visible, so that text from a file or a
// configuration cannot drive the terminal that shows it.
func escape(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, n := utf8.DecodeRuneInString(s)
		switch {
		case r == '\t':
			b.WriteString(`\t`)
		case r == '\n':
			b.WriteString(`\n`)
		case r == '\r':
			b.WriteString(`\r`)
		case unicode.IsControl(r):
			fmt.Fprintf(&b, `\x%02x`, r)
		default:
			b.WriteString(s[:n])
		}
		s = s[n:]
	}
	return b.String()
}

// bareCause strips the standard library's wrapping from a system error, since our
// messages name the step and the path themselves.
func bareCause(err error) error {
	for inner := err; inner != nil; inner = errors.Unwrap(inner) {
		err = inner
	}
	return err
}
