//go:build !(linux || darwin || freebsd || netbsd || openbsd)

package solosock

// LISTEN_FDS is a Unix convention.

func (p *path) adopt() (*socket, error) { return nil, nil }
func (p *path) activated() bool         { return false }
func (*socket) unblock()                {}
