package solosock

import (
	"os"
	"strconv"

	"github.com/solosock/solosock/internal/sys"
)

const firstPassedFD = 3

// adopt returns the socket that a service manager passed for p, or nil if none did. It
// serves on a duplicate and leaves the passed descriptor and the environment be, so
// that the path can be listened on again.
func adopt(calls *seam, p path) (*socket, error) {
	fd, id, ok := passedSocket(calls, p)
	if !ok {
		return nil, nil
	}
	s, err := sys.Adopt(fd)
	if err != nil {
		return nil, failed(p, "adopting socket", err)
	}
	return &socket{Socket: s, id: id, adopted: true}, nil
}

func activated(calls *seam, p path) bool {
	_, _, ok := passedSocket(calls, p)
	return ok
}

// passedSocket finds p's socket among those in LISTEN_FDS, and keeps it from child
// processes. It compares files, not names, since /var/run and /run spell one path.
func passedSocket(calls *seam, p path) (fd int, id sys.FileID, ok bool) {
	if pid := os.Getenv("LISTEN_PID"); pid == "" || pid != strconv.Itoa(os.Getpid()) {
		return 0, sys.FileID{}, false // they were meant for our parent, if for anybody
	}
	count, err := strconv.ParseUint(os.Getenv("LISTEN_FDS"), 10, 16)
	info, statErr := calls.lstat(p.abs)
	if err != nil || statErr != nil || info.Kind != sys.KindSocket {
		return 0, sys.FileID{}, false
	}
	for fd := firstPassedFD; fd < firstPassedFD+int(count); fd++ {
		if isBoundBy(calls, p, fd, info.ID) {
			sys.CloseOnExec(fd)
			return fd, info.ID, true
		}
	}
	return 0, sys.FileID{}, false
}

// isBoundBy reports whether fd listens on id, the file at p. Its name is not proof
// enough, since its own file may have been deleted and the name taken by another.
func isBoundBy(calls *seam, p path, fd int, id sys.FileID) bool {
	name := sys.ListeningAt(fd)
	if same, _ := calls.leadsTo(name, id); name == "" || !same || sys.BoundElsewhere(fd, p.abs, id) {
		return false
	}
	// A stale file cannot be the one that fd listens on. A probe that fails says
	// nothing, since a service often has no permission to connect to its own socket.
	state, _ := socketState(calls, p)
	return state != SocketStale
}
