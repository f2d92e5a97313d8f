package solosock

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"unicode"

	"github.com/solosock/solosock/internal/sys"
)

// RuntimePath returns a short socket path for app, in a directory that is this user's
// alone. It takes the first of these that is set and short enough:
//
//	$XDG_RUNTIME_DIR/app/app.sock    (%LOCALAPPDATA% on Windows)
//	$TMPDIR/app-UID/app.sock         (per user on macOS)
//	/tmp/app-UID/app.sock
//
// It creates the directory with mode 0700, and refuses one that somebody else owns
// or can write to. On Windows it relies on the ACL of %LOCALAPPDATA% instead.
//
// The answer depends on the environment, so cron and a login shell can get different
// ones. A daemon with state should also hold a [TryLock] beside that state.
func RuntimePath(app string) (string, error) {
	if app == "" || app == "." || app == ".." || strings.ContainsAny(app, `/\`) || strings.ContainsFunc(app, unicode.IsControl) {
		return "", &Error{Code: CodeInvalidOption, Err: fmt.Errorf(`invalid application name "%s": give a plain file name such as myapp`, escape(app))}
	}
	base := os.Getenv("XDG_RUNTIME_DIR")
	if runtime.GOOS == "windows" {
		base = os.Getenv("LOCALAPPDATA")
	}
	shared := app + "-" + strconv.Itoa(os.Geteuid())
	// The first of each is the directory for the socket, and the rest are its parents
	// that have to be private too.
	choices := [][]string{
		{filepath.Join(base, app), base},
		{filepath.Join(os.TempDir(), shared)},
		{filepath.Join("/tmp", shared)},
	}
	var sock string
	var dirs []string
	for _, dirs = range choices {
		if sock = filepath.Join(dirs[0], app+".sock"); filepath.IsAbs(sock) && len(sock) <= sys.MaxAddress {
			break
		}
	}
	p, err := newPath(sock)
	if err != nil {
		return "", err
	}
	if _, err := p.address(); err != nil {
		return "", err
	}
	for _, parent := range dirs[1:] {
		// The trailing dot follows a symlink, which the user's own setting may be.
		if err := ensurePrivate(p, parent, parent+string(os.PathSeparator)+"."); err != nil {
			return "", err
		}
	}
	if err := ensurePrivate(p, dirs[0], dirs[0]); err != nil {
		return "", err
	}
	return sock, nil
}

// ensurePrivate creates dir if need be, and checks that it is ours alone. It examines
// it by a second name, with which the caller chooses whether a symlink is followed.
func ensurePrivate(p path, dir, examined string) error {
	err := sys.MkdirPrivate(dir)
	var info sys.FileInfo
	if err == nil || errors.Is(err, fs.ErrExist) {
		info, err = sys.Lstat(examined)
	}
	switch {
	case err != nil:
		return refuse(p, CodeIO, "creating directory %s: %w", dir, sys.BareCause(err))
	case info.Kind != sys.KindDirectory:
		return invalidPath(p, fmt.Errorf(`"%s" is not a directory (%s)`, dir, info.Kind))
	case info.UID != os.Geteuid():
		return invalidPath(p, fmt.Errorf(`directory "%s" is somebody else's (owned by %s)`, dir, describeUser(info.UID)))
	case info.Perm&0o022 != 0:
		return invalidPath(p, fmt.Errorf(`others can write to directory "%s" (mode 0%03o); make it 0700`, dir, uint32(info.Perm)))
	}
	return nil
}
