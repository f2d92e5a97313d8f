package main

import (
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
	"github.com/solosock/solosock/conformance/internal/serve"
)

type refusal struct{ code, message string }

func (r refusal) Error() string { return r.message }

func live(path string) error { return refusal{"live", path + " is in use by another process"} }

func failed(step, path string, cause error) error {
	if cause == nil {
		return nil
	}
	return refusal{"io", fmt.Sprintf("%s %s: %v", step, path, cause)}
}

type listener struct {
	path          string
	replacedStale bool
	bound         unix.Stat_t
	socket        *os.File     // nil once closed
	accepter      net.Listener // nil until it listens
}

func open(r peer.Request) (*listener, error) {
	l := &listener{path: *r.Path}
	stale, err := probe(l.path)
	if err != nil {
		return nil, err
	}
	if stale {
		defer passGate()()
		// Here is the race: since the probe, another may have unlinked and bound.
		err := unix.Unlink(l.path)
		if l.replacedStale = err == nil; err != nil && !errors.Is(err, unix.ENOENT) {
			return nil, failed("removing stale socket", l.path, err)
		}
	}
	if err := l.bind(r); err != nil {
		_ = l.close()
		return nil, err
	}
	serve.NewEcho(l.accepter, r.Name)
	return l, nil
}

func probe(path string) (stale bool, err error) {
	var st unix.Stat_t
	if err := unix.Lstat(path, &st); errors.Is(err, unix.ENOENT) {
		return false, nil
	} else if err != nil {
		return false, failed("checking", path, err)
	}
	if kind := st.Mode & unix.S_IFMT; kind != unix.S_IFSOCK {
		message := "refusing to remove " + path + ": not a socket"
		if kind == unix.S_IFREG {
			message += " (regular file)"
		}
		return false, refusal{"not-socket", message}
	}
	for _, sotype := range []int{unix.SOCK_DGRAM, unix.SOCK_STREAM} {
		switch err := connect(path, sotype); {
		case err == nil, errors.Is(err, unix.EPROTOTYPE), errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EINPROGRESS):
			return false, live(path)
		case errors.Is(err, unix.ENOENT):
			return false, nil
		case !errors.Is(err, unix.ECONNREFUSED):
			return false, failed("refusing to remove", path, fmt.Errorf("connect: %w", err))
		}
	}
	return true, nil
}

func connect(path string, sotype int) error {
	fd, err := unix.Socket(unix.AF_UNIX, sotype, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd) //nolint:errcheck // nothing was sent
	if err := unix.SetNonblock(fd, true); err != nil {
		return err
	}
	return unix.Connect(fd, &unix.SockaddrUnix{Name: path})
}

func (l *listener) bind(r peer.Request) error {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return failed("creating socket", l.path, err)
	}
	l.socket = os.NewFile(uintptr(fd), l.path)
	if runtime.GOOS == "linux" {
		if err := unix.Fchmod(fd, 0o600); err != nil {
			return failed("creating socket", l.path, err)
		}
	}
	if err := unix.Bind(fd, &unix.SockaddrUnix{Name: l.path}); errors.Is(err, unix.EADDRINUSE) {
		return live(l.path)
	} else if err != nil {
		return failed("binding", l.path, err)
	}
	if err := unix.Lstat(l.path, &l.bound); err != nil {
		return failed("checking", l.path, err)
	}
	if err := l.grant(r); err != nil {
		return err
	}
	if err = unix.Listen(fd, math.MaxInt32); err == nil {
		l.accepter, err = net.FileListener(l.socket)
	}
	return failed("listening on", l.path, err)
}

// grant takes a group by number only.
func (l *listener) grant(r peer.Request) error {
	mode := uint32(0o600)
	if r.Group != nil && *r.Group != "" {
		gid, err := strconv.Atoi(*r.Group)
		if err == nil {
			err = unix.Lchown(l.path, -1, gid)
		}
		if err != nil {
			return failed("setting group of", l.path, err)
		}
		mode = 0o660
	}
	if r.Mode != nil {
		mode = *r.Mode
	}
	if mode == uint32(l.bound.Mode)&0o777 { //nolint:unconvert // Mode is narrower on macOS
		return nil
	}
	err := unix.Fchmodat(unix.AT_FDCWD, l.path, mode, unix.AT_SYMLINK_NOFOLLOW)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.EPERM) {
		if _, err = l.ours(); err == nil {
			err = unix.Chmod(l.path, mode)
		}
	}
	return failed("setting mode of", l.path, err)
}

func (l *listener) ours() (bool, error) {
	var st unix.Stat_t
	err := unix.Lstat(l.path, &st)
	return err == nil && st.Dev == l.bound.Dev && st.Ino == l.bound.Ino, err
}

func (l *listener) close() (err error) {
	if l.socket == nil {
		return nil
	}
	if l.bound.Ino != 0 {
		if ours, _ := l.ours(); ours {
			if cause := unix.Unlink(l.path); !errors.Is(cause, unix.ENOENT) {
				err = failed("removing socket", l.path, cause)
			}
		}
	}
	if l.accepter != nil {
		_ = l.accepter.Close()
	}
	_ = l.socket.Close()
	l.socket = nil
	return err
}
