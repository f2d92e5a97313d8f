package trap

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

// withLegacy has nothing to add: arm64 has only the "at" calls.
func withLegacy(calls map[int32]signature) map[int32]signature { return calls }
