//go:build linux && (amd64 || arm64)

package trap

import (
	"bytes"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// An Op is what a call does, whichever system call spells it.
type Op string

// The operations that are trapped.
const (
	Open     Op = "open"
	Stat     Op = "stat"
	Flock    Op = "flock"
	Read     Op = "read"
	Write    Op = "write"
	Socket   Op = "socket"
	Connect  Op = "connect"
	Bind     Op = "bind"
	Listen   Op = "listen"
	Accept   Op = "accept"
	Send     Op = "send"
	Receive  Op = "receive"
	Chown    Op = "chown"
	Chmod    Op = "chmod"
	Unlink   Op = "unlink"
	Mkdir    Op = "mkdir"
	Rmdir    Op = "rmdir"
	Rename   Op = "rename"
	Touch    Op = "touch"
	List     Op = "list"
	Dup      Op = "dup"
	Control  Op = "control" // reads or sets an option of a descriptor
	Shutdown Op = "shutdown"
	Close    Op = "close"
)

// A Call is a system call that has not run yet.
type Call struct {
	Name string // the system call
	Op   Op
	Args [6]uint64

	// Path is the file or socket address that the call names, if it names one.
	Path string
	// File is what its descriptor leads to, if it acts on one: a path, which is
	// the last one of a deleted file, or "socket:[INODE]".
	File string
	// Follows is set if a Stat, Chown or Chmod would follow a symlink at Path.
	Follows bool

	trap *Trap
	id   uint64
	fd   int32
}

// FD returns the descriptor that leads to File.
func (c *Call) FD() int { return int(c.fd) }

// OpenFlags returns the flags of an open or an openat.
func (c *Call) OpenFlags() uint64 {
	if c.Name == "open" {
		return c.Args[1]
	}
	return c.Args[2]
}

// A shape says where a system call keeps its target.
type shape int

const (
	bare      shape = iota
	byFD            // (fd, …)
	byPath          // (path, …)
	byLink          // (path, …), and follows no symlink
	byAt            // (dirfd, path, …)
	byAddress       // (fd, sockaddr, length)
)

type signature struct {
	name  string
	op    Op
	shape shape
	flags int // the argument that holds AT_ flags, or 0
}

func (t *Trap) decode(n *notification) *Call {
	sig := signatures[n.number]
	c := &Call{Name: sig.name, Op: sig.op, Args: n.args, trap: t, id: n.id, fd: int32(n.args[0])}
	thread := int(n.thread)
	var flags uint64
	if sig.flags != 0 {
		flags = n.args[sig.flags]
	}
	switch sig.shape {
	case bare:
	case byFD:
		c.File = Target(thread, int(c.fd))
	case byPath, byLink:
		c.Path, c.Follows = readString(thread, n.args[0], unix.PathMax), sig.shape == byPath
	case byAt:
		c.Path, c.Follows = readString(thread, n.args[1], unix.PathMax), flags&unix.AT_SYMLINK_NOFOLLOW == 0
		if c.Path == "" {
			c.File = Target(thread, int(c.fd))
		} else if c.Path[0] != '/' && c.fd != unix.AT_FDCWD {
			c.Path = Target(thread, int(c.fd)) + "/" + c.Path
		}
	case byAddress:
		const family = 2 // bytes before sun_path
		c.File = Target(thread, int(c.fd))
		c.Path = readString(thread, n.args[1]+family, int(uint32(n.args[2]))-family)
	}

	var fd int
	if _, err := fmt.Sscanf(c.Path, "/proc/self/fd/%d", &fd); err == nil {
		// This is how C libraries chmod without following a symlink.
		c.Path, c.File, c.Follows = "", Target(thread, fd), false
	}
	switch {
	case c.Name == "fcntl" && (n.args[1] == unix.F_DUPFD || n.args[1] == unix.F_DUPFD_CLOEXEC):
		c.Op = Dup
	case c.Name == "unlinkat" && flags&unix.AT_REMOVEDIR != 0:
		c.Op = Rmdir
	}
	return c
}

// Target returns what a process's descriptor leads to, as [Call.File] spells it, or
// "" if it is not open.
func Target(pid, fd int) string {
	target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", pid, fd))
	return strings.TrimSuffix(target, " (deleted)")
}

// readString reads a C string of at most limit bytes from a thread's memory.
func readString(thread int, address uint64, limit int) string {
	const piece = 256 // divides the page size, so a piece is mapped whole or not at all
	var text []byte
	for len(text) < limit {
		buf := make([]byte, min(piece-int(address%piece), limit-len(text)))
		local := []unix.Iovec{{Base: &buf[0], Len: uint64(len(buf))}}
		remote := []unix.RemoteIovec{{Base: uintptr(address), Len: len(buf)}}
		if _, err := unix.ProcessVMReadv(thread, local, remote, 0); err != nil {
			break
		}
		head, _, ended := bytes.Cut(buf, []byte{0})
		if text = append(text, head...); ended {
			break
		}
		address += uint64(len(buf))
	}
	return string(text)
}
