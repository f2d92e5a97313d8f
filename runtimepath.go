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

	"github.com/solosock/solosock/internal/escape"
	"github.com/solosock/solosock/internal/sys"
)

// RuntimePath returns a short socket path for app, in a directory that is this user's
// alone. It takes the first of these that is set, short enough and usable:
//
//	$XDG_RUNTIME_DIR/app/app.sock    (%LOCALAPPDATA% on Windows)
//	$TMPDIR/app-UID/app.sock         (per user on macOS)
//	/tmp/app-UID/app.sock
//
// It passes over a variable whose directory cannot be written, and an XDG_RUNTIME_DIR
// that is another user's, as after su.
//
// It creates the directory with mode 0700, and refuses one that somebody else owns
// or can write to. On Windows it relies on the ACL of %LOCALAPPDATA% instead.
//
// The answer depends on the environment, so cron and a login shell can get different
// ones. A daemon with state should also hold a [TryLock] beside that state.
func RuntimePath(app string) (string, error) {
	if app == "" || app == "." || app == ".." || strings.ContainsAny(app, `/\`) || strings.ContainsFunc(app, unicode.IsControl) {
		return "", &Error{Code: CodeInvalidOption, Err: fmt.Errorf(`invalid application name "%s": give a plain file name such as myapp`, escape.Text(app))}
	}
	base := os.Getenv("XDG_RUNTIME_DIR")
	shared := app + "-" + strconv.Itoa(os.Geteuid())
	fallbacks := []string{os.TempDir(), "/tmp"}
	if runtime.GOOS == "windows" {
		base, fallbacks = os.Getenv("LOCALAPPDATA"), fallbacks[:1]
	}
	sock := filepath.Join(base, app, app+".sock")
	unfit, err := prepareRuntimeDir(sock, base)
	for ; unfit && len(fallbacks) > 0; fallbacks = fallbacks[1:] {
		sock = filepath.Join(fallbacks[0], shared, app+".sock")
		unfit, err = prepareRuntimeDir(sock, "")
	}
	var refusal *Error
	if unfit && runtime.GOOS == "windows" && errors.As(err, &refusal) {
		refusal.Err = fmt.Errorf("%w; set LOCALAPPDATA to a short absolute path that you can write", refusal.Err)
	}
	if err != nil {
		return "", err
	}
	return sock, nil
}

// prepareRuntimeDir makes sock's directory, in a base that must be private too if one is
// given. A failure is unfit if the next candidate should be tried.
func prepareRuntimeDir(sock, base string) (unfit bool, err error) {
	p, err := newPath(sock)
	switch {
	case err != nil:
		return !filepath.IsAbs(sock) || len(sock) > sys.MaxAddress, err
	case !filepath.IsAbs(sock):
		return true, invalidPath(p, errors.New("it is not absolute"))
	}
	if _, err := p.address(); err != nil {
		return true, err
	}
	if base != "" {
		// The trailing dot follows a symlink, which the user's own setting may be.
		if err := ensurePrivate(p, base, base+string(os.PathSeparator)+"."); err != nil {
			return outOfReach(err) || errors.Is(err, errSomebodyElses), err
		}
	}
	dir := filepath.Dir(sock)
	err = ensurePrivate(p, dir, dir)
	return outOfReach(err), err
}

// outOfReach reports whether a directory cannot be had for a reason that lasts. One that
// passes, such as a full disk, must not move the path, or two runs would get a daemon each.
func outOfReach(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) ||
		errors.Is(err, sys.ErrNotDirectory) || errors.Is(err, sys.ErrReadOnly)
}

var errSomebodyElses = errors.New("somebody else's")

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
		return invalidPath(p, fmt.Errorf(`directory "%s" is %w (owned by %s)`, dir, errSomebodyElses, describeUser(info.UID)))
	case info.Perm&0o022 != 0:
		return invalidPath(p, fmt.Errorf(`others can write to directory "%s" (mode 0%03o); make it 0700`, dir, uint32(info.Perm)))
	}
	return nil
}
