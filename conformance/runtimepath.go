package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// A login is the surroundings in which a peer chooses a runtime path. Its variables start as
// two directories in a scratch one, and its application has a name that nobody else uses.
type login struct {
	setting
	t             *testing.T
	dir, app      string
	xdg, tmp      string
	uid           int
	first, second string // the socket's directory under xdg and tmp, as they start
}

const notSet = "(not set)"

func newLogin(t *testing.T) *login {
	dir, _ := scratch(t)
	l := &login{t: t, dir: dir, app: filepath.Base(dir), xdg: dir + "/run", tmp: dir + "/tmp", uid: os.Geteuid()}
	l.first, l.second = l.xdg+"/"+l.app, l.under(l.tmp)
	makeDir(t, l.xdg, 0o700)
	makeDir(t, l.tmp, 0o777|os.ModeSticky)
	t.Cleanup(func() { check(t, os.RemoveAll(l.under("/tmp"))) })
	return l
}

func makeDir(t *testing.T, name string, mode os.FileMode) {
	t.Helper()
	check(t, os.Mkdir(name, 0o700))
	check(t, os.Chmod(name, mode))
}

// under returns the socket's directory in one that users share.
func (l *login) under(shared string) string { return fmt.Sprintf("%s/%s-%d", shared, l.app, l.uid) }

func (l *login) socketIn(dir string) string { return dir + "/" + l.app + ".sock" }

func (l *login) start(impl implementation) *instance {
	s := l.setting
	s.fresh = true
	for name, value := range map[string]string{"XDG_RUNTIME_DIR": l.xdg, "TMPDIR": l.tmp} {
		if value == notSet {
			s.prelude += " unset " + name + " &&"
		} else {
			s.prelude += " export " + name + "=" + quoted(value) + " &&"
		}
	}
	return impl.startIn(l.t, "C", s)
}

// stretch moves the first candidate so that its path has this length.
func (l *login) stretch(length int) {
	l.xdg += strings.Repeat("x", length-len(l.socketIn(l.first)))
}

// Each rule changes a login, and returns the directory that must be chosen.
var runtimeRules = map[string]func(*testing.T, *login) string{
	"both are set":   func(_ *testing.T, l *login) string { return l.first },
	"first unset":    func(_ *testing.T, l *login) string { l.xdg = notSet; return l.second },
	"first empty":    func(_ *testing.T, l *login) string { l.xdg = ""; return l.second },
	"first relative": func(_ *testing.T, l *login) string { l.xdg = "."; return l.second },
	"first missing":  func(_ *testing.T, l *login) string { l.xdg += "/new"; return l.xdg + "/" + l.app },
	"first orphaned": func(_ *testing.T, l *login) string { l.xdg += "/no/parent"; return l.second },
	"first just fits": func(_ *testing.T, l *login) string {
		l.stretch(pathLimit)
		return l.xdg + "/" + l.app
	},
	"first too long": func(_ *testing.T, l *login) string { l.stretch(pathLimit + 1); return l.second },
	"first is a symlink": func(t *testing.T, l *login) string {
		l.xdg = l.dir + "/link"
		check(t, os.Symlink("run", l.xdg))
		return l.xdg + "/" + l.app
	},
	"first is a file": func(t *testing.T, l *login) string {
		l.xdg += "/file"
		write(t, l.xdg, "")
		return l.second
	},
	"first is another user's": func(t *testing.T, l *login) string {
		needRoot(t)
		check(t, os.Chown(l.xdg, nobody, nobody))
		return l.second
	},
	"first is unwritable": func(t *testing.T, l *login) string {
		if l.setting = unprivileged(t, l.dir, l.xdg); l.unprivileged {
			l.uid = nobody
		}
		check(t, os.Chmod(l.xdg, 0o500))
		return l.under(l.tmp)
	},
	"first is read-only": func(t *testing.T, l *login) string {
		needRoot(t) // anybody else has another uid in a container
		l.setting = container(t, l.xdg, "ro,mode=700")
		return l.second
	},
	"cleaned without following symlinks": func(t *testing.T, l *login) string {
		makeDir(t, l.xdg+"/deep", 0o700)
		makeDir(t, l.xdg+"/deep/er", 0o700)
		check(t, os.Symlink("deep/er", l.xdg+"/link"))
		l.xdg += "//./link/../"
		return l.first
	},
	"second is cleaned": func(_ *testing.T, l *login) string { l.xdg, l.tmp = "", l.tmp+"//x/.././"; return l.second },
	"both unset":        func(_ *testing.T, l *login) string { l.xdg, l.tmp = notSet, notSet; return l.under("/tmp") },
	"second relative":   func(_ *testing.T, l *login) string { l.xdg, l.tmp = "", "."; return l.under("/tmp") },
	"second missing":    func(_ *testing.T, l *login) string { l.xdg, l.tmp = "", l.tmp+"/no"; return l.under("/tmp") },
	"second too long": func(t *testing.T, l *login) string {
		l.xdg, l.tmp = "", l.tmp+"/"+strings.Repeat("x", pathLimit)
		makeDir(t, l.tmp, 0o700)
		return l.under("/tmp")
	},
	"strict umask": func(_ *testing.T, l *login) string { l.prelude = "umask 177 &&"; return l.first },
	"no umask":     func(_ *testing.T, l *login) string { l.prelude = "umask 0 &&"; return l.first },
}

func testRuntimePathRules(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		for name, arrange := range runtimeRules {
			t.Run(name, func(t *testing.T) {
				l := newLogin(t)
				want := arrange(t, l)
				c := l.start(impl)
				for range 2 { // the second time, the directory is there
					equal(t, "path", c.must(peer.RuntimePath(l.app)).Path, l.socketIn(want))
				}
				equal(t, "mode", lstat(t, want).Mode, unix.S_IFDIR|0o700)
				holdsOnly(t, want)
			})
		}
	})
}

func (l *login) openToOthers(socketDir, dir, mode string) refusal {
	return invalidPath(l.socketIn(socketDir), `others can write to directory "`+dir+`" (mode `+mode+`); make it 0700`)
}

// Each of these spoils a login in a way that must not move the path.
var runtimeRefusals = map[string]func(*testing.T, *login) refusal{
	"a file": func(t *testing.T, l *login) refusal {
		write(t, l.first, "")
		return invalidPath(l.socketIn(l.first), `"`+l.first+`" is not a directory (regular file)`)
	},
	"a symlink": func(t *testing.T, l *login) refusal {
		l.xdg = ""
		check(t, os.Symlink(l.dir, l.second))
		return invalidPath(l.socketIn(l.second), `"`+l.second+`" is not a directory (symlink)`)
	},
	"somebody else's": func(t *testing.T, l *login) refusal {
		needRoot(t)
		makeDir(t, l.first, 0o700)
		check(t, os.Chown(l.first, nobody, nobody))
		return invalidPath(l.socketIn(l.first), `directory "`+l.first+`" is somebody else's (owned by nobody, uid 65534)`)
	},
	"open to its group": func(t *testing.T, l *login) refusal {
		makeDir(t, l.first, 0o775)
		return l.openToOthers(l.first, l.first, "0775")
	},
	"in a directory that is open to all": func(t *testing.T, l *login) refusal {
		check(t, os.Chmod(l.xdg, 0o707))
		return l.openToOthers(l.first, l.xdg, "0707")
	},
	"a full disk": func(t *testing.T, l *login) refusal {
		l.setting = container(t, l.xdg, "nr_inodes=1,mode=700")
		return failed("creating directory", l.first, unix.ENOSPC)
	},
	"a loop of symlinks": func(t *testing.T, l *login) refusal {
		l.xdg += "/loop"
		check(t, os.Symlink("loop", l.xdg))
		return failed("creating directory", l.xdg, unix.ELOOP)
	},
	"too long everywhere": func(_ *testing.T, l *login) refusal {
		l.app += strings.Repeat("x", pathLimit/2)
		last := l.socketIn(l.under("/tmp"))
		return invalidPath(last, fmt.Sprintf("it is %d bytes long and the limit is %d; use a shorter one", len(last), pathLimit))
	},
}

func testRuntimePathRefusals(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		for name, spoil := range runtimeRefusals {
			t.Run(name, func(t *testing.T) {
				l := newLogin(t)
				want := spoil(t, l)
				l.start(impl).refuses(peer.RuntimePath(l.app), want)
				equal(t, "the last candidate was made", exists(l.under("/tmp")), false)
			})
		}
	})
}

func testInvalidApplicationName(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		l := newLogin(t)
		c := l.start(impl)
		for app, shown := range map[string]string{
			"": "", ".": ".", "..": "..", "a/b": "a/b", `a\b`: `a\b`, "a\n": `a\n`, "a\x00": `a\x00`, "é\u009b": `é\x9b`,
		} {
			c.refuses(peer.RuntimePath(app), invalidOption(`invalid application name "`+shown+`": give a plain file name such as myapp`))
		}
		holdsOnly(t, l.xdg)
		holdsOnly(t, l.tmp)
	})
}

func testClientFindsADaemonAtTheRuntimePath(t *testing.T) {
	pairs(t, func(t *testing.T, first, second implementation) {
		l := newLogin(t)
		daemon, c := l.start(first), l.start(second)
		daemon.must(peer.Open(daemon.must(peer.RuntimePath(l.app)).Path, "D"))
		c.isGreeted(dialling(c.must(peer.RuntimePath(l.app)).Path), "D")
	})
}
