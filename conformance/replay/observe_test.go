//go:build linux && (amd64 || arm64)

package replay

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/replay/internal/stage"
)

// compare asks the kernel for the state that the model has in s, and lists the differences.
func (p *player) compare(s state) error {
	var differences []error
	differ := func(what string, real, model any) {
		if real != model {
			differences = append(differences, fmt.Errorf("%s\n    really:       %+v\n    in the model: %+v", what, real, model))
		}
	}

	var socket, lock unix.Stat_t // zero if absent
	entries, err := os.ReadDir(filepath.Dir(p.path))
	for _, entry := range entries {
		switch name := filepath.Join(filepath.Dir(p.path), entry.Name()); name {
		case p.path:
			err = errors.Join(err, unix.Lstat(name, &socket))
		case p.path + ".lock":
			err = errors.Join(err, unix.Lstat(name, &lock))
			differ("the lock file's mode", fmt.Sprintf("%o", lock.Mode), "100600")
		default:
			differ("another file", entry.Name(), "none")
		}
	}
	if err != nil {
		return err
	}
	path := s.world.Path
	if path.Group == "given" && group == os.Getegid() {
		path.Group = "own" // a user with one group cannot tell them apart
	}
	differ("the path", p.observePath(&socket), path)
	differ("the lock file exists", lock.Ino != 0, s.world.LockFile)
	differ("the lock is held", isHeld(p.path+".lock"),
		slices.ContainsFunc(s.world.Instances, func(x instanceState) bool { return x.Locked && x.LockFd == "current" }))
	differ("the path leads to a bound socket", isBound(p.path),
		path.Foreign != "none" || slices.ContainsFunc(s.world.Instances, func(x instanceState) bool { return x.AtPath }))

	for i, r := range p.roles {
		who := names[i : i+1]
		x, err := r.observe(socket.Ino, lock.Ino)
		if err != nil {
			return fmt.Errorf("%s: %w", who, err)
		}
		differ(who, x, s.world.Instances[i])
		if r.Instance != nil && r.At == nil {
			// The protocol leaves open which error wins when undoing a refused start fails too.
			if p.cast[i] != outsideLanguage || !r.faulted || r.Reply.Code != "io" || r.refusal.code == "" {
				differ(who+"'s reply", r.report(), r.expected())
			}
			message := r.Reply.Message
			if r.closing {
				message, _, _ = strings.Cut(message, "\n") // further failures may follow the first
			}
			// An outside peer words its messages as it likes.
			if p.cast[i] != outsideLanguage && (!r.holderDied || message != locked(p.path, 0).message) {
				differ(who+"'s message", message, r.refusal.message)
			}
		}
	}
	return errors.Join(differences...)
}

func (p *player) observePath(st *unix.Stat_t) pathState {
	if st.Ino == 0 {
		return pathState{Kind: "absent", Foreign: "none"}
	}
	path := pathState{
		Kind:    map[uint32]string{unix.S_IFSOCK: "socket", unix.S_IFREG: "file"}[st.Mode&unix.S_IFMT],
		Mode:    fmt.Sprintf("%04o", st.Mode&^unix.S_IFMT),
		Group:   fmt.Sprint(st.Gid),
		Foreign: "none",
	}
	switch int(st.Gid) {
	case os.Getegid():
		path.Group = "own"
	case group:
		path.Group = "given"
	}
	if p.foreign >= 0 && st.Ino == p.foreignFile {
		path.Foreign = "bound"
		if listens, _ := unix.GetsockoptInt(p.foreign, unix.SOL_SOCKET, unix.SO_ACCEPTCONN); listens != 0 {
			path.Foreign = "listening"
		}
	}
	return path
}

// observe is given the inodes that the path and the lock's name lead to.
func (r role) observe(socket, lock uint64) (instanceState, error) {
	x := instanceState{LockFd: "none", Socket: "none"}
	x.Pc.Tag = "Idle"
	switch {
	case r.remnant != nil:
		x.Pc.Tag = "Dying"
	case r.Instance == nil:
		return x, nil
	case r.At != nil:
		x.Pc.Tag = pcOf(r.At.Step)
	case r.report().Outcome == "serving":
		x.Pc.Tag = "Serving"
	}
	for _, d := range r.held {
		switch d.State {
		case stage.Open, stage.Locked:
			if x.LockFd != "none" || filepath.Ext(d.Target) != ".lock" {
				return x, fmt.Errorf("it has too much open: %+v", r.held)
			}
			x.LockFd, x.Locked = "deleted", d.State == stage.Locked
			if d.Inode == lock {
				x.LockFd = "current"
			}
		case stage.Bound, stage.Listening:
			x.Socket, x.AtPath = string(d.State), r.file == socket
		case stage.Unbound:
			if r.At == nil {
				return x, fmt.Errorf("it left a socket open: %+v", r.held)
			}
		}
	}
	return x, nil
}

// A report is a reply, less its message.
type report struct {
	Outcome       string // "serving", "closed" or an error's code
	ReplacedStale bool
}

// expected is the reply that follows from the moves of the latest request.
func (r role) expected() report {
	switch {
	case r.refusal.code != "":
		return report{Outcome: r.refusal.code}
	case r.closing:
		return report{Outcome: "closed"}
	}
	return report{"serving", r.replacedStale}
}

func (r role) report() report {
	switch {
	case !r.Reply.OK:
		return report{Outcome: r.Reply.Code}
	case r.Reply.Op == "close":
		return report{Outcome: "closed"}
	}
	return report{"serving", r.Reply.ReplacedStale}
}

func isHeld(lock string) bool {
	fd, err := unix.Open(lock, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	defer unix.Flock(fd, unix.LOCK_UN) //nolint:errcheck // a failure would show as a lock that is held
	return errors.Is(unix.Flock(fd, unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
}

// isBound asks with a datagram, which the server never sees.
func isBound(path string) bool { return errors.Is(connect(path, unix.SOCK_DGRAM), unix.EPROTOTYPE) }

func connect(path string, sotype int) error {
	fd, err := unix.Socket(unix.AF_UNIX, sotype|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Connect(fd, &unix.SockaddrUnix{Name: path})
}
