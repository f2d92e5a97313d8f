package solosock

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/solosock/solosock/internal/sys"
)

// A path is a validated socket path in each of its spellings. They are fixed when it
// is made, so a later change of directory does not move it.
type path struct {
	given    string // as the caller spelled it, for messages
	abs      string // for system calls
	lockName string // likewise
	cwd      string // what a relative path was relative to
}

const giveFilePath = "give a file path such as /run/app/app.sock"

// newPath validates everything about sockPath but its length, which matters only
// once there is a socket: see address.
func newPath(sockPath string) (path, error) {
	p := path{given: sockPath, abs: sockPath}
	if errPlatform != nil {
		return path{}, refuse(p, CodeUnsupported, "%w", errPlatform)
	}
	if err := checkSpelling(sockPath); err != nil {
		return path{}, invalidPath(p, err)
	}
	if !filepath.IsAbs(sockPath) {
		var err error
		if p.cwd, err = sys.Getwd(); err == nil {
			p.abs, err = sys.Absolute(p.cwd, sockPath)
		}
		if err != nil {
			return path{}, failed(p, "resolving", err)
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
		return fmt.Errorf("it contains the control character %c; remove it", r)
	}
	switch {
	case s[0] == '@':
		return errors.New("an abstract socket has no file to lock; " + giveFilePath)
	case strings.HasPrefix(s, "unix:/") && s != "unix://":
		plain := strings.TrimPrefix(strings.TrimPrefix(s, "unix:"), "//")
		return fmt.Errorf(`it is a URL; give the plain path "%s"`, plain)
	case hasScheme(s):
		return errors.New("it is a URL; " + giveFilePath)
	case os.IsPathSeparator(s[len(s)-1]):
		return errors.New("it ends in a separator; name the socket, not its directory")
	}
	return nil
}

// hasScheme reports whether s starts as a URL does. A scheme has two characters at
// least, so that C://dir stays a Windows path.
func hasScheme(s string) bool {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	scheme, _, found := strings.Cut(s, "://")
	return found && len(scheme) >= 2 && strings.Contains(letters, scheme[:1]) && strings.Trim(scheme, letters+"0123456789+.-") == ""
}

func (p path) queueDir() string { return p.abs + ".queue" }

// inQueue returns the path of a socket in the queue's directory. Its address is relative
// only if p's own is.
func (p path) inQueue(name string) path {
	spelled := p.abs
	if len(p.abs) > sys.MaxAddress {
		spelled = p.given
	}
	return path{given: spelled + ".queue/" + name, abs: p.queueDir() + "/" + name, cwd: p.cwd}
}

// address returns the name to bind or connect to. It prefers the absolute one:
// systemd-tmpfiles spares a live socket only if it was bound that way.
func (p path) address() (string, error) {
	if len(p.abs) <= sys.MaxAddress {
		return p.abs, nil
	}
	if len(p.given) > sys.MaxAddress {
		return "", invalidPath(p, fmt.Errorf("it is %d bytes long and the limit is %d; use a shorter one", len(p.given), sys.MaxAddress))
	}
	if cwd, err := sys.Getwd(); err != nil || cwd != p.cwd {
		return "", invalidPath(p, errors.New("it fits only as a relative path, and the working directory has changed"))
	}
	return p.given, nil
}

// dir returns the socket's directory as the caller spelled it.
func (p path) dir() string {
	dir, _ := filepath.Split(p.given)
	switch len(dir) {
	case 0:
		return "."
	case 1:
		return dir
	}
	return dir[:len(dir)-1]
}
