package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// lostSocket reports whether the holder, or a descendant, listens on a socket that was
// bound at path, while none of them has the one that is there now. Merely having no
// socket proves nothing: the holder may have handed it on, or not yet taken it from a
// service manager. It is false whenever the kernel does not tell.
func lostSocket(holder int, path string) bool {
	file, err := os.Lstat(path)
	if err != nil {
		return false
	}
	st := file.Sys().(*syscall.Stat_t)
	inode := uint32(st.Ino) // the kernel reports no more of it
	all := listeners()
	// On btrfs and overlayfs, stat and sock_diag name different devices, and then the
	// inode numbers may not be comparable. A listener with the file's number shows that they are.
	devices := []uint64{uint64(st.Dev)} //nolint:unconvert // its type differs between architectures
	for _, l := range all {
		if l.inode == inode {
			devices = append(devices, l.device)
		}
	}
	lost := false
	for _, pid := range family(holder) {
		proc := fmt.Sprint("/proc/", pid)
		fds, err := os.ReadDir(proc + "/fd")
		if err != nil {
			return false
		}
		for _, fd := range fds {
			target, _ := os.Readlink(proc + "/fd/" + fd.Name())
			switch l, ok := all[target]; {
			case !ok || !slices.Contains(devices, l.device):
			case l.inode == inode:
				return false
			case filepath.IsAbs(l.name):
				lost = lost || leadsTo(proc+"/root"+l.name, file)
			default:
				lost = lost || leadsTo(proc+"/cwd/"+l.name, file)
			}
		}
	}
	return lost
}

func leadsTo(name string, file os.FileInfo) bool {
	info, err := os.Lstat(name)
	return err == nil && os.SameFile(info, file)
}

// family returns pid and its descendants.
func family(pid int) []int {
	children := map[int][]int{}
	procs, _ := os.ReadDir("/proc")
	for _, proc := range procs {
		child, err := strconv.Atoi(proc.Name())
		if err != nil {
			continue
		}
		// The line is "PID (NAME) STATE PARENT ...", and NAME can hold anything.
		stat, _ := os.ReadFile("/proc/" + proc.Name() + "/stat")
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 1 && fields[0][0] != 'Z' {
			parent, _ := strconv.Atoi(string(fields[1]))
			children[parent] = append(children[parent], child)
		}
	}
	pids := []int{pid}
	for i := 0; i < len(pids); i++ {
		pids = append(pids, children[pids[i]]...)
		delete(children, pids[i])
	}
	return pids
}

// A listener is a listening socket: the name that it was bound by, and the file that made.
type listener struct {
	name   string
	inode  uint32
	device uint64
}

// From sock_diag(7).
const (
	diagListening      = 1 << 10 // TCP_LISTEN
	diagName, diagFile = 0, 1    // UNIX_DIAG_NAME, UNIX_DIAG_VFS
	diagMessageSize    = 16      // struct unix_diag_msg
)

type diagRequest struct {
	Header              unix.NlMsghdr
	Family              uint8
	_                   [3]byte
	States, Inode, Show uint32
	_                   [8]byte
}

// listeners returns those of this network namespace, each under the name that its
// descriptors have in /proc. It returns none if the kernel does not list them all.
func listeners() map[string]listener {
	netlink, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil
	}
	defer unix.Close(netlink)
	request := diagRequest{Family: unix.AF_UNIX, States: diagListening, Show: 1<<diagName | 1<<diagFile}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP}
	buf, _ := binary.Append(nil, binary.NativeEndian, request)
	if _, err := unix.Write(netlink, buf); err != nil {
		return nil
	}
	all := map[string]listener{}
	for buf = make([]byte, 32<<10); ; {
		n, _ := unix.Read(netlink, buf) // each part is queued by the time the call before it returns
		messages, _ := syscall.ParseNetlinkMessage(buf[:max(n, 0)])
		if len(messages) == 0 {
			return nil
		}
		for _, m := range messages {
			if m.Header.Type == unix.NLMSG_DONE {
				return all
			}
			if m.Header.Type != unix.SOCK_DIAG_BY_FAMILY || len(m.Data) < diagMessageSize {
				return nil
			}
			all[fmt.Sprintf("socket:[%d]", binary.NativeEndian.Uint32(m.Data[4:]))] = parseListener(m.Data[diagMessageSize:])
		}
	}
}

func parseListener(attrs []byte) (l listener) {
	order := binary.NativeEndian
	for len(attrs) >= unix.SizeofNlAttr {
		size := int(order.Uint16(attrs))
		if size < unix.SizeofNlAttr || size > len(attrs) {
			break
		}
		switch kind, value := order.Uint16(attrs[2:]), attrs[unix.SizeofNlAttr:size]; {
		case kind == diagName:
			l.name, _, _ = strings.Cut(string(value), "\x00")
		case kind == diagFile && len(value) >= 8:
			device := order.Uint32(value[4:])
			l.inode, l.device = order.Uint32(value), unix.Mkdev(device>>20, device&0xfffff)
		}
		attrs = attrs[min((size+3)&^3, len(attrs)):]
	}
	return l
}
