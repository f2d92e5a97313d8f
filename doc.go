// Package solosock gives a daemon the only listener on a Unix socket path.
//
// A crashed daemon leaves its socket file behind, and the next one has to remove
// it. The usual way, connect and then unlink if nobody answers, races: two
// starters both find the socket stale, the first binds, and the second unlinks
// the first one's live socket. [OpenListener] does the same under a kernel lock on
// the file sockPath+".lock", so a caller gets either the only listener or a
// refusal that harmed nothing.
//
//   - At most one instance holds a path, whatever its PID namespace or timing.
//   - No instance removes a socket that somebody has bound, or any other kind of file.
//   - After a crash at any point, the same user's next start succeeds.
//   - A live owner keeps the path, however old or stopped it is.
//   - Nobody connects before the socket's group and mode are final.
//
// These hold on one host, on a filesystem with working locks and sockets, in a
// directory that untrusted users cannot write. The lock file is never removed, and
// nothing else should remove it.
//
// Linux, macOS, FreeBSD, OpenBSD, NetBSD and Windows are supported. Elsewhere the
// package compiles and its calls fail with [errors.ErrUnsupported].
package solosock
