package solosock

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A path is a validated socket path, fixed against later changes of directory.
type path struct {
	sys      *system
	given    string // as the caller spelled it, for messages
	abs      string // for system calls
	lockName string // likewise
	cwd      string // what a relative path was relative to
}

const giveFilePath = "give a file path such as /run/app/app.sock"

// A scheme has two characters at least, so that C://dir stays a Windows path.
var urlScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+://`)

// newPath validates everything about sockPath but its length, which matters only
// once there is a socket: see address.
func newPath(sys *system, sockPath string) (*path, error) {
	p := &path{sys: sys, given: sockPath, abs: sockPath}
	if errPlatform != nil {
		return nil, p.refuse(CodeUnsupported, "%w", errPlatform)
	}
	if err := checkSpelling(sockPath); err != nil {
		return nil, p.invalid(err)
	}
	if !filepath.IsAbs(sockPath) {
		var err error
		if p.cwd, err = getwd(); err == nil {
			p.abs, err = absolute(p.cwd, sockPath)
		}
		if err != nil {
			return nil, p.failed("resolving", err)
		}
	}
	p.lockName = p.abs + ".lock"
	return p, nil
}

func checkSpelling(s string) error {
	if s == "" {
		return errors.New("it is empty; " + giveFilePath)
	}
	if i := strings.IndexFunc(s, unicode.IsControl); i >= 0 {
		r, _ := utf8.DecodeRuneInString(s[i:])
		return fmt.Errorf("it contains the control character %s; remove it", escape(string(r)))
	}
	switch {
	case s[0] == '@':
		return errors.New("an abstract socket has no file to lock; " + giveFilePath)
	case strings.HasPrefix(s, "unix:/") && s != "unix://":
		plain := strings.TrimPrefix(strings.TrimPrefix(s, "unix:"), "//")
		return fmt.Errorf(`it is a URL; give the plain path "%s"`, plain)
	case urlScheme.MatchString(s):
		return errors.New("it is a URL; " + giveFilePath)
	case os.IsPathSeparator(s[len(s)-1]):
		return errors.New("it ends in a separator; name the socket, not its directory")
	}
	return nil
}

// address returns the name to bind or connect to. It prefers the absolute one:
// systemd-tmpfiles spares a live socket only if it was bound that way.
func (p *path) address() (string, error) {
	if len(p.abs) <= maxAddress {
		return p.abs, nil
	}
	if len(p.given) > maxAddress {
		return "", p.invalid(fmt.Errorf("it is %d bytes long and the limit is %d; use a shorter one", len(p.given), maxAddress))
	}
	if cwd, err := getwd(); err != nil || cwd != p.cwd {
		return "", p.invalid(errors.New("it fits only as a relative path, and the working directory has changed"))
	}
	return p.given, nil
}

// dir returns the socket's directory as the caller spelled it.
func (p *path) dir() string {
	dir, _ := filepath.Split(p.given)
	switch len(dir) {
	case 0:
		return "."
	case 1:
		return dir
	}
	return dir[:len(dir)-1]
}
