//go:build linux && (amd64 || arm64)

package core

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// This file has what a trial does to the directory, behind the daemon's back.

// age dates every file back, which stands in for waiting. It is fair only while no instance can touch them.
func (t *trial) age() {
	then := unix.NsecToTimeval(time.Now().AddDate(-1, 0, 0).UnixNano())
	_ = filepath.WalkDir(t.dir, func(name string, _ fs.DirEntry, _ error) error {
		_ = unix.Lutimes(name, []unix.Timeval{then, then})
		return nil
	})
	t.tell("the files are dated back a year")
}

// fillQueue connects to a server that accepts nothing, until the kernel takes no more.
func (t *trial) fillQueue() {
	s := t.atPath()
	for s.pin != nil {
		if _, err := s.connect(unix.SOCK_STREAM); err != nil {
			break
		}
	}
	t.tell("clients fill its queue")
}

// A squatter is a socket of a program that takes no lock.
type squatter struct {
	what          string
	kind          int
	listens, full bool
}

var squatters = []squatter{
	{"listens on the path", unix.SOCK_STREAM, true, false},
	{"listens on the path, and is busy", unix.SOCK_STREAM, true, true},
	{"has bound the path, and does not listen yet", unix.SOCK_STREAM, false, false},
	{"has bound a datagram socket to the path", unix.SOCK_DGRAM, false, false},
}

func (t *trial) squat(q squatter) {
	fd, err := unix.Socket(unix.AF_UNIX, q.kind|unix.SOCK_CLOEXEC, 0)
	t.must(err)
	t.cleanups = append(t.cleanups, func() { _ = unix.Close(fd) })
	t.replacePath(func() error {
		if err := unix.Bind(fd, &unix.SockaddrUnix{Name: t.path}); err != nil {
			return err
		}
		if s := t.current(); s != nil {
			s.foreign = true
		}
		return nil
	})
	if q.listens {
		t.must(unix.Listen(fd, 16))
	}
	t.tell("another program %s", q.what)
	if q.full {
		t.fillQueue()
	}
}

// replacePath puts something at the path, with no look in between.
func (t *trial) replacePath(put func() error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if os.Remove(t.path) == nil {
		for _, s := range t.sockets {
			_ = s.pin.Close()
		}
		t.sockets = nil // its loss is our doing
		t.tell("its socket is removed from outside")
	}
	t.must(put())
}

// An obstacle is a file that is no socket.
type obstacle struct {
	what string
	make func(path string) error
}

var obstacles = []obstacle{
	{"regular file", func(path string) error { return os.WriteFile(path, []byte("data"), 0o600) }},
	{"directory", func(path string) error { return os.Mkdir(path, 0o700) }},
	{"FIFO", func(path string) error { return unix.Mkfifo(path, 0o600) }},
	{"symlink to a file", func(path string) error {
		return errors.Join(os.WriteFile(filepath.Dir(path)+"/target", []byte("data"), 0o600), os.Symlink("target", path))
	}},
}

// obstruct puts an obstacle at the path, and returns the check that it survived.
func (t *trial) obstruct(o obstacle) (survives func()) {
	t.replacePath(func() error { return o.make(t.path) })
	t.tell("a %s is put at the path", o.what)
	before := portrait(t.path)
	return func() {
		if portrait(t.path) != before {
			t.broke(SparesFiles, "the %s was removed or overwritten", o.what)
		}
	}
}

// portrait describes a file's kind, and the contents that it leads to.
func portrait(path string) string {
	file, err := os.Lstat(path)
	if err != nil {
		return ""
	}
	var contents []byte
	if target, err := os.Stat(path); err == nil && target.Mode().IsRegular() {
		contents, _ = os.ReadFile(path)
	}
	return file.Mode().Type().String() + string(contents)
}
