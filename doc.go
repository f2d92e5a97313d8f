// Package solosock gives a daemon the only listener on a Unix socket path.
//
// A crashed daemon leaves its socket file behind, and the next one has to remove
// it. The usual way, connect and then unlink if nobody answers, races: two
// starters both find the socket stale, the first binds, and the second unlinks
// the first one's live socket. [OpenListener] does the same under a kernel lock on
// the file sockPath+".lock", so a caller gets either the only listener or a
// refusal that harmed nothing.
//
// The README states the guarantees and their limits, and docs/platforms.md what has
// been run on which system. Where the package has no way to lock, it still compiles,
// and its calls fail with [errors.ErrUnsupported].
package solosock
