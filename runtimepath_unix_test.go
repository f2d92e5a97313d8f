//go:build linux || darwin || freebsd || netbsd || openbsd

package solosock

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/solosock/solosock/internal/testenv"
)

func TestRuntimePathChoosesADirectory(t *testing.T) {
	dir := testenv.Dir(t)
	app, long := filepath.Base(dir), dir+"/"+strings.Repeat("x", 100)
	shared := fmt.Sprintf("/%s-%d", app, os.Geteuid())
	t.Cleanup(func() { _ = os.RemoveAll("/tmp" + shared) })
	must(t, os.Symlink(".", dir+"/link"))
	must(t, os.WriteFile(dir+"/file", nil, 0o600))
	// Root can write anywhere, but does not take another user's directory either.
	theirs := "/"
	if os.Geteuid() == 0 {
		theirs = testenv.Dir(t)
		must(t, os.Chown(theirs, 65534, -1))
	}
	setUmask(t, 0o177)
	for _, tc := range []struct{ xdg, tmp, want string }{
		{dir, dir, dir + "/" + app},
		{dir + "/new", dir, dir + "/new/" + app},
		{dir + "/link", dir, dir + "/link/" + app},
		{"", dir, dir + shared},
		{"relative", dir, dir + shared},
		{long, long, "/tmp" + shared},
		{theirs, dir, dir + shared},
		{dir + "/missing/run", dir, dir + shared},
		{dir + "/file", dir, dir + shared},
		{"", dir + "/missing", "/tmp" + shared},
		{"", dir + "/file", "/tmp" + shared},
	} {
		t.Setenv("XDG_RUNTIME_DIR", tc.xdg)
		t.Setenv("TMPDIR", tc.tmp)
		sock, err := RuntimePath(app)
		if want := tc.want + "/" + app + ".sock"; sock != want {
			t.Errorf("got %q (%v), want %q", sock, err, want)
			continue
		}
		wantMode(t, tc.want, 0o700)
		must(t, mustOpen(t, sock).Close())
	}
}

func TestRuntimePathRefusesADirectoryThatIsNotPrivate(t *testing.T) {
	mkdir := func(dir string, mode os.FileMode) error {
		return errors.Join(os.MkdirAll(dir, 0o700), os.Chmod(dir, mode))
	}
	for want, stage := range map[string]func(t *testing.T, base string) error{
		"(mode 0770); make it 0700": func(_ *testing.T, base string) error { return mkdir(base+"/app", 0o770) },
		"(mode 0777); make it 0700": func(_ *testing.T, base string) error { return mkdir(base, 0o777) },
		"not a directory (symlink)": func(_ *testing.T, base string) error { return os.Symlink(".", base+"/app") },
		"is somebody else's (owned by": func(t *testing.T, base string) error {
			if os.Geteuid() != 0 {
				t.Skip("needs root, to give a directory away")
			}
			return errors.Join(mkdir(base+"/app", 0o700), os.Chown(base+"/app", 65534, -1))
		},
	} {
		t.Run(want, func(t *testing.T) {
			base := testenv.Dir(t)
			t.Setenv("XDG_RUNTIME_DIR", base)
			must(t, stage(t, base))
			if sock, err := RuntimePath("app"); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %q, %v", sock, err)
			}
		})
	}
}

func TestRuntimePathPassesOverWhatItMayNotWrite(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root may write anywhere")
	}
	closed := testenv.Dir(t)
	app := filepath.Base(closed)
	want := fmt.Sprintf("/tmp/%s-%d", app, os.Geteuid())
	t.Cleanup(func() { _ = os.Remove(want) })
	t.Setenv("XDG_RUNTIME_DIR", closed)
	t.Setenv("TMPDIR", closed)
	for _, mode := range []os.FileMode{0o500, 0} {
		must(t, os.Chmod(closed, mode))
		if sock, err := RuntimePath(app); filepath.Dir(sock) != want {
			t.Errorf("mode %#o: got %q (%v), want it in %s", mode, sock, err, want)
		}
	}
}

func TestRuntimePathRefusesBadNames(t *testing.T) {
	base := testenv.Dir(t)
	t.Setenv("XDG_RUNTIME_DIR", base)
	for app, want := range map[string]Code{
		"": CodeInvalidOption, "..": CodeInvalidOption, "a/b": CodeInvalidOption, "app\r": CodeInvalidOption,
		strings.Repeat("x", 60): CodeInvalidPath,
	} {
		var refusal *Error
		if _, err := RuntimePath(app); !errors.As(err, &refusal) || refusal.Code != want {
			t.Errorf("%q: got %v, want %s", app, err, want)
		}
	}
	wantFiles(t, base)
}
