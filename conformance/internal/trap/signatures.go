//go:build linux && (amd64 || arm64)

package trap

import "golang.org/x/sys/unix"

// signatures lists the system calls that are trapped, by number.
var signatures = withLegacy(map[int32]signature{
	unix.SYS_OPENAT:      {"openat", Open, byAt, 0},
	unix.SYS_OPENAT2:     {"openat2", Open, byAt, 0},
	unix.SYS_FSTAT:       {"fstat", Stat, byFD, 0},
	unix.SYS_NEWFSTATAT:  {"newfstatat", Stat, byAt, 3},
	unix.SYS_STATX:       {"statx", Stat, byAt, 2},
	unix.SYS_FLOCK:       {"flock", Flock, byFD, 0},
	unix.SYS_PREAD64:     {"pread", Read, byFD, 0},
	unix.SYS_PREADV:      {"preadv", Read, byFD, 0},
	unix.SYS_PWRITE64:    {"pwrite", Write, byFD, 0},
	unix.SYS_PWRITEV:     {"pwritev", Write, byFD, 0},
	unix.SYS_FTRUNCATE:   {"ftruncate", Write, byFD, 0},
	unix.SYS_SOCKET:      {"socket", Socket, bare, 0},
	unix.SYS_CONNECT:     {"connect", Connect, byAddress, 0},
	unix.SYS_BIND:        {"bind", Bind, byAddress, 0},
	unix.SYS_LISTEN:      {"listen", Listen, byFD, 0},
	unix.SYS_ACCEPT:      {"accept", Accept, byFD, 0},
	unix.SYS_ACCEPT4:     {"accept4", Accept, byFD, 0},
	unix.SYS_SENDMSG:     {"sendmsg", Send, byFD, 0},
	unix.SYS_RECVMSG:     {"recvmsg", Receive, byFD, 0},
	unix.SYS_FCHOWN:      {"fchown", Chown, byFD, 0},
	unix.SYS_FCHOWNAT:    {"fchownat", Chown, byAt, 4},
	unix.SYS_FCHMOD:      {"fchmod", Chmod, byFD, 0},
	unix.SYS_FCHMODAT:    {"fchmodat", Chmod, byAt, 0},
	unix.SYS_FCHMODAT2:   {"fchmodat2", Chmod, byAt, 3},
	unix.SYS_UNLINKAT:    {"unlinkat", Unlink, byAt, 2},
	unix.SYS_MKDIRAT:     {"mkdirat", Mkdir, byAt, 0},
	unix.SYS_RENAMEAT:    {"renameat", Rename, byAt, 0},
	unix.SYS_RENAMEAT2:   {"renameat2", Rename, byAt, 0},
	unix.SYS_UTIMENSAT:   {"utimensat", Touch, byAt, 3},
	unix.SYS_GETDENTS64:  {"getdents", List, byFD, 0},
	unix.SYS_DUP:         {"dup", Dup, byFD, 0},
	unix.SYS_DUP3:        {"dup3", Dup, byFD, 0},
	unix.SYS_FCNTL:       {"fcntl", Control, byFD, 0},
	unix.SYS_IOCTL:       {"ioctl", Control, byFD, 0},
	unix.SYS_GETSOCKOPT:  {"getsockopt", Control, byFD, 0},
	unix.SYS_SETSOCKOPT:  {"setsockopt", Control, byFD, 0},
	unix.SYS_GETSOCKNAME: {"getsockname", Control, byFD, 0},
	unix.SYS_GETPEERNAME: {"getpeername", Control, byFD, 0},
	unix.SYS_SHUTDOWN:    {"shutdown", Shutdown, byFD, 0},
	unix.SYS_CLOSE:       {"close", Close, byFD, 0},
})
