package trap

import (
	"maps"

	"golang.org/x/sys/unix"
)

const auditArch = unix.AUDIT_ARCH_X86_64

// withLegacy adds the calls that newer architectures have only in their "at" form.
func withLegacy(calls map[int32]signature) map[int32]signature {
	maps.Copy(calls, map[int32]signature{
		unix.SYS_OPEN:   {"open", Open, byPath, 0},
		unix.SYS_STAT:   {"stat", Stat, byPath, 0},
		unix.SYS_LSTAT:  {"lstat", Stat, byLink, 0},
		unix.SYS_CHOWN:  {"chown", Chown, byPath, 0},
		unix.SYS_LCHOWN: {"lchown", Chown, byLink, 0},
		unix.SYS_CHMOD:  {"chmod", Chmod, byPath, 0},
		unix.SYS_UNLINK: {"unlink", Unlink, byLink, 0},
		unix.SYS_MKDIR:  {"mkdir", Mkdir, byLink, 0},
		unix.SYS_RMDIR:  {"rmdir", Rmdir, byLink, 0},
		unix.SYS_RENAME: {"rename", Rename, byLink, 0},
		unix.SYS_DUP2:   {"dup2", Dup, byFD, 0},
	})
	return calls
}
