package solosock

import (
	"os"
	"path/filepath"

	"github.com/solosock/solosock/internal/queue"
	"github.com/solosock/solosock/internal/record"
	"github.com/solosock/solosock/internal/sys"
)

// In a handover the socket outlives its owner while the lock changes hands. A closing
// holder sends the socket to its heir, the first standby, and clients wait in its accept
// queue until the heir has the lock. Exclusion never rests on this: after any failure
// here the holder closes, and the heir probes and binds, as they would without it.

// handOver is the holder's side. If it reports true the heir has a copy of s, so the
// caller must neither unlink s nor shut it down. It never waits for the heir.
func (l *Lock) handOver(s *socket) bool {
	heir, found := findHeir(l.calls, l.path)
	if !found {
		return false
	}
	defer heir.Close()
	return l.offer(heir, s) == nil
}

// findHeir connects to the first live standby, if that listens and runs as our user.
func findHeir(calls *seam, p path) (heir sys.Conn, found bool) {
	if !sys.HasPeerUID {
		return 0, false
	}
	first, found := queue.At(p.queueDir(), calls.lstat).First()
	if !found {
		return 0, false
	}
	address, err := p.inQueue(first.Address).address()
	if err != nil {
		return 0, false
	}
	if heir, err = sys.Dial(address); err != nil {
		return 0, false
	}
	if !isOurUser(calls, heir) {
		heir.Close()
		return 0, false
	}
	return heir, true
}

func isOurUser(calls *seam, peer sys.Conn) bool {
	uid, err := calls.peerUID(peer)
	return err == nil && uid == os.Geteuid()
}

func (l *Lock) offer(heir sys.Conn, s *socket) error {
	return l.calls.send(heir, l.offerLine(s.id), s.Socket)
}

// offerLine names a socket file and the lock file that l holds. The lock file is there
// because, once it is deleted, an heir can lock a new one while the holder has the old.
func (l *Lock) offerLine(socketFile sys.FileID) string {
	return record.Header + " " + socketFile.Decimal() + " " + l.held.info.ID.Decimal() + "\n"
}

// An inbox is the socket at which a standby is sent offers. An offer stays unread until
// the standby has the lock, and meanwhile keeps the offered socket open.
type inbox struct {
	*socket
	path path
}

// openInbox makes the owner of t an heir. It returns nil where there can be none.
func openInbox(calls *seam, p path, t *queue.Ticket) *inbox {
	if !sys.HasPeerUID {
		return nil
	}
	at := p.inQueue(t.Address())
	s, err := bindSocket(calls, at, access{mode: 0o600})
	if err != nil {
		return nil
	}
	return &inbox{s, at}
}

func (in *inbox) hasOffer() bool { return in != nil && in.HasQueued() }

// inherit is the heir's side, once it holds l. The first offer that passes becomes l's spare.
func (l *Lock) inherit(in *inbox) {
	for in != nil && l.spare == nil {
		holder, err := in.AcceptConn()
		if err != nil {
			return
		}
		line, s := receive(l.calls, holder)
		holder.Close()
		if s == nil {
			continue
		}
		if id, ok := l.checkOffer(line, s); ok && s.Claim() == nil {
			l.spare = &socket{Socket: s, id: id, inherited: true}
		} else {
			_ = s.Close()
		}
	}
}

// receive returns nil unless our own user has sent exactly one bound stream socket.
func receive(calls *seam, holder sys.Conn) (line string, s *sys.Socket) {
	if isOurUser(calls, holder) {
		line, s, _ = holder.Receive()
	}
	return line, s
}

// checkOffer reports whether s is the socket at the path, offered under the lock that l holds.
func (l *Lock) checkOffer(line string, s *sys.Socket) (id sys.FileID, ok bool) {
	// Another container may know the directory by a name that leads nowhere here.
	name := s.Name()
	named, nameErr := l.calls.lstat(name)
	info, err := l.calls.lstat(l.path.abs)
	return info.ID, err == nil && info.Kind == sys.KindSocket &&
		line == l.offerLine(info.ID) &&
		filepath.Base(name) == filepath.Base(l.path.abs) &&
		(nameErr != nil || named.ID == info.ID)
}

// keepSpare stops accepting from s, which has been offered, and keeps it so that l can
// listen again.
func (l *Lock) keepSpare(s *socket) {
	l.spare = &socket{Socket: s.Detach(), id: s.id, inherited: s.inherited}
}

// listenOnSpare puts l's spare into service. It returns nil if there is none, or none
// that gives the access asked for, and the caller then probes and binds.
func (l *Lock) listenOnSpare(acc access) (*socket, error) {
	s := l.spare
	if s == nil {
		return nil, nil
	}
	address, err := l.path.address()
	if err != nil {
		return nil, err
	}
	if !l.checkSpare(acc) {
		_, err := l.removeSpare()
		return nil, err
	}
	if err := l.calls.listen(s.Socket); err != nil {
		return nil, failed(l.path, "listening on", err)
	}
	l.spare, s.address = nil, address
	return s, nil
}

// checkSpare reports whether the path leads to the spare, and that lets in just those
// whom a new socket would.
func (l *Lock) checkSpare(acc access) bool {
	info, err := l.calls.lstat(l.path.abs)
	switch {
	case err != nil || info.ID != l.spare.id || info.Perm != acc.mode:
		return false
	case acc.group != "":
		return info.GID == acc.gid
	case acc.mode>>3&0o7 == acc.mode&0o7:
		return true // the group gets what everybody gets
	}
	name, _ := filepath.Split(l.path.abs)
	dir, err := l.calls.lstat(name + ".")
	if dir.SetGID || sys.NewFilesTakeDirGroup {
		return err == nil && info.GID == dir.GID
	}
	return err == nil && info.GID == uint32(os.Getegid())
}

// removeSpare unlinks and closes l's spare, if it has one.
func (l *Lock) removeSpare() (removed bool, err error) {
	s := l.spare
	if s == nil {
		return false, nil
	}
	l.spare = nil
	removed, err = removeSocket(l.calls, l.path, s)
	return removed, join(err, closeSocket(l.path, s))
}

// closeSpare offers l's spare to whoever is the heir by now, or else removes it.
func (l *Lock) closeSpare() error {
	if s := l.spare; s != nil && l.handOver(s) {
		l.spare = nil
		return closeSocket(l.path, s)
	}
	_, err := l.removeSpare()
	return err
}
