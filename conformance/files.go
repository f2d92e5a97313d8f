package conformance

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// scratch returns a socket path, named s, in a new directory. t.TempDir's paths are
// too long for a socket.
func scratch(t *testing.T) (dir, path string) {
	t.Helper()
	dir, err := os.MkdirTemp(*scratchRoot, "solo")
	check(t, err)
	t.Cleanup(func() {
		_ = os.Chmod(dir, 0o700)
		eventually(t, func() error {
			// NFS cannot remove a file that a peer, which may outlast this directory, has open.
			if err := os.RemoveAll(dir); !errors.Is(err, unix.EBUSY) {
				return err
			}
			return nil
		})
	})
	return dir, dir + "/s"
}

func write(t *testing.T, name, text string) {
	t.Helper()
	check(t, os.WriteFile(name, []byte(text), 0o600))
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	check(t, err)
	return string(text)
}

func lstat(t *testing.T, name string) (st unix.Stat_t) {
	t.Helper()
	if err := unix.Lstat(name, &st); err != nil {
		t.Fatalf("lstat %s: %v", name, err)
	}
	return st
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

// holdsOnly requires that dir has just these entries.
func holdsOnly(t *testing.T, dir string, want ...string) {
	t.Helper()
	got, err := listing(dir)
	check(t, err)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Fatalf("%s holds %q, want %q", dir, got, want)
	}
}

// listing returns the names in dir, sorted. It leaves out what NFS keeps of deleted files,
// and a queue whose rmdir one of those may have blocked.
func listing(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if onNFS() && e.IsDir() && strings.HasSuffix(e.Name(), ".queue") {
			if inside, _ := listing(dir + "/" + e.Name()); len(inside) == 0 {
				continue
			}
		}
		if !strings.HasPrefix(e.Name(), ".nfs") {
			names = append(names, e.Name())
		}
	}
	return names, err
}

// watch dates the files years back, which any write or replacement would undo, and
// returns a function that requires them to be as they are now.
func watch(t *testing.T, names ...string) (unchanged func()) {
	t.Helper()
	describe := func(name string) string {
		t.Helper()
		st := lstat(t, name)
		return fmt.Sprintf("{inode %d, mode %o, owner %d:%d, size %d, modified %d}", st.Ino, st.Mode, st.Uid, st.Gid, st.Size, st.Mtim.Sec)
	}
	before := map[string]string{}
	for _, name := range names {
		setTime(t, name, time.Now().AddDate(-10, 0, 0))
		before[name] = describe(name)
	}
	return func() {
		t.Helper()
		for name, want := range before {
			equal(t, name, describe(name), want)
		}
	}
}

func setTime(t *testing.T, name string, when time.Time) {
	t.Helper()
	tv := unix.NsecToTimeval(when.UnixNano())
	check(t, unix.Lutimes(name, []unix.Timeval{tv, tv}))
}

// An obstacle is something that has no business at a socket's or a lock's path.
type obstacle struct {
	name, kind string
	make       func(at string) error
}

// The symlinks lead to "target", beside them.
var obstacles = []obstacle{
	{"file", "regular file", func(at string) error { return os.WriteFile(at, []byte("data"), 0o600) }},
	{"empty file", "regular file", func(at string) error { return os.WriteFile(at, nil, 0o600) }},
	{"directory", "directory", func(at string) error { return os.Mkdir(at, 0o700) }},
	{"FIFO", "FIFO", func(at string) error { return unix.Mkfifo(at, 0o600) }},
	{"dangling symlink", "symlink", func(at string) error { return os.Symlink("target", at) }},
	{"symlink to a file", "symlink", func(at string) error {
		return errors.Join(os.WriteFile(filepath.Dir(at)+"/target", nil, 0o600), os.Symlink("target", at))
	}},
	{"symlink to a stale socket", "symlink", func(at string) error {
		return errors.Join(makeStale(filepath.Dir(at)+"/target"), os.Symlink("target", at))
	}},
}

// place makes the obstacle, and returns a check that nothing was done to it or
// through it.
func (o obstacle) place(t *testing.T, at string) (unchanged func()) {
	t.Helper()
	check(t, o.make(at))
	target := filepath.Dir(at) + "/target"
	if exists(target) {
		return watch(t, at, target)
	}
	same := watch(t, at)
	return func() {
		t.Helper()
		same()
		equal(t, "the symlink's target exists", exists(target), false)
	}
}

// makeStale leaves a socket file, as a crash does. It holds off forks, since a
// child that had not yet reached exec would keep the socket alive.
func makeStale(path string) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	return errors.Join(unix.Bind(fd, &unix.SockaddrUnix{Name: path}), unix.Close(fd))
}

// tryFlock locks a file as an outsider would, writing no record.
func tryFlock(name string) (release func(), err error) {
	f, err := os.OpenFile(name, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = f.Close()
		return nil, &fs.PathError{Op: "flock", Path: name, Err: err}
	}
	return func() {
		_ = unix.Flock(int(f.Fd()), unix.LOCK_UN) // a second time, Fd is -1
		_ = f.Close()
	}, nil
}

func holdLock(t *testing.T, path string) (release func()) {
	t.Helper()
	release, err := tryFlock(path + ".lock")
	check(t, err)
	t.Cleanup(release)
	return release
}

func lockIsFree(t *testing.T, path string) {
	t.Helper()
	holdLock(t, path)()
}

func lockIsHeld(t *testing.T, path string) {
	t.Helper()
	release, err := tryFlock(path + ".lock")
	if err == nil {
		release()
		t.Fatalf("nobody holds %s.lock", path)
	}
	if !errors.Is(err, unix.EWOULDBLOCK) {
		t.Fatal(err)
	}
}
