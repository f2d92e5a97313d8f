package sys

import "golang.org/x/sys/unix"

const HasPeerUID = true

// PeerUID returns the effective uid that the other end had when it connected or listened.
func (c Conn) PeerUID() (int, error) {
	cred, err := unix.GetsockoptUcred(int(c), unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(cred.Uid), nil
}
