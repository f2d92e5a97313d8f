//go:build netbsd || openbsd

package sys

import "errors"

// HasPeerUID is false because x/sys has no call for a peer's credentials on these systems.
const HasPeerUID = false

func (Conn) PeerUID() (int, error) { return 0, errors.ErrUnsupported }
