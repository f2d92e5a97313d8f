package sys

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// The messages of sock_diag(7), for one Unix socket and its file.
type (
	diagRequest struct {
		Header      unix.NlMsghdr
		Family      uint8
		_           [7]byte
		Inode, Show uint32
		Cookie      uint64
	}
	diagReply struct {
		Header        unix.NlMsghdr
		_             [16]byte
		Attribute     unix.NlAttr
		Inode, Device uint32
	}
)

const (
	diagShowFile = 2 // UDIAG_SHOW_VFS
	diagFile     = 1 // UNIX_DIAG_VFS
)

// BoundElsewhere reports whether the kernel says that socket fd's file is not id, the
// file at name. It is false without an answer, as when netlink is forbidden or the socket
// is another network namespace's.
func BoundElsewhere(fd int, name string, id FileID) bool {
	sock, err := File(fd).Stat()
	if err != nil {
		return false
	}
	netlink, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return false
	}
	defer unix.Close(netlink)

	request := diagRequest{Family: unix.AF_UNIX, Inode: uint32(sock.ID.inode), Show: diagShowFile, Cookie: ^uint64(0)}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	buf, _ := binary.Append(nil, binary.NativeEndian, request)
	if _, err := unix.Write(netlink, buf); err != nil {
		return false
	}
	buf = make([]byte, 256)
	n, _ := unix.Read(netlink, buf) // the reply is queued by the time the write returns
	var reply diagReply
	if _, err := binary.Decode(buf[:max(n, 0)], binary.NativeEndian, &reply); err != nil ||
		reply.Header.Type != unix.SOCK_DIAG_BY_FAMILY || reply.Attribute.Type != diagFile {
		return false
	}
	device, known := tableDevice(name, id)
	if unix.Mkdev(reply.Device>>20, reply.Device&0xfffff) != device {
		return known
	}
	return reply.Inode != uint32(id.inode)
}
