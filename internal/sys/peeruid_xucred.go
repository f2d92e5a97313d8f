//go:build darwin || freebsd

package sys

import "golang.org/x/sys/unix"

const HasPeerUID = true

// PeerUID returns the effective uid that the other end had when it connected or listened.
func (c Conn) PeerUID() (int, error) {
	cred, err := unix.GetsockoptXucred(int(c), unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(cred.Uid), nil
}
