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
		if sock = filepath.Join(dirs[0], app+".sock"); filepath.IsAbs(sock) && len(sock) <= maxAddress {
			break
		}
	}
	p, err := newPath(realSystem(), sock)
	if err != nil {
		return "", err
	}
	if _, err := p.address(); err != nil {
		return "", err
	}
	for _, parent := range dirs[1:] {
		// The trailing dot follows a symlink, which the user's own setting may be.
		if err := p.ensurePrivate(parent, parent+string(os.PathSeparator)+"."); err != nil {
			return "", err
		}
	}
	if err := p.ensurePrivate(dirs[0], dirs[0]); err != nil {
		return "", err
	}
	return sock, nil
}

// ensurePrivate creates dir if need be, and checks it under the name examined.
func (p *path) ensurePrivate(dir, examined string) error {
	err := mkdirPrivate(dir)
	var info fileInfo
	if err == nil || errors.Is(err, fs.ErrExist) {
		info, err = p.sys.lstat(examined)
	}
	switch {
	case err != nil:
		return p.refuse(CodeIO, "creating directory %s: %w", dir, bareCause(err))
	case info.kind != kindDirectory:
		return p.invalid(fmt.Errorf(`"%s" is not a directory (%s)`, dir, info.kind))
	case info.uid != os.Geteuid():
		return p.invalid(fmt.Errorf(`directory "%s" is somebody else's (owned by %s)`, dir, describeUser(info.uid)))
	case info.perm&0o022 != 0:
		return p.invalid(fmt.Errorf(`others can write to directory "%s" (mode 0%03o); make it 0700`, dir, uint32(info.perm)))
	}
	return nil
}
