//go:build linux && (amd64 || arm64)

package replay

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// outsiders are the moves of everybody but the instances. We make them ourselves.
var outsiders = map[string]func(p *player, w world) error{
	"deleteSocket":  func(p *player, _ world) error { return unix.Unlink(p.path) },
	"deleteLock":    func(p *player, _ world) error { return p.deleteLock() },
	"foreignBind":   func(p *player, _ world) error { return p.foreignBind() },
	"foreignListen": func(p *player, _ world) error { return p.foreignListen() },
	"foreignExit":   func(p *player, _ world) error { return p.foreignExit() },
	// These are the halves of one connect, which no process can split. Each is a whole one here.
	"permission": (*player).dial,
	"connect":    (*player).dial,
}

// dial checks that a client gets in exactly when the model's socket listens.
func (p *player) dial(w world) error {
	listens := w.Path.Foreign == "listening"
	for i, x := range w.Instances {
		if x.AtPath && x.Pc.Tag == "Serving" {
			if got, err := peer.Who(p.path); got != names[i:i+1] {
				return errors.Join(fmt.Errorf("a client reached %q, and in the model %c", got, names[i]), err)
			}
			return nil
		}
		listens = listens || x.AtPath && x.Socket == "listening"
	}
	if err := connect(p.path, unix.SOCK_STREAM); (err == nil) != listens {
		return errors.Join(fmt.Errorf("a client got in: %v, and in the model: %v", err == nil, listens), err)
	}
	return nil
}

func (p *player) deleteLock() error {
	p.recorded = map[string]int{"deleted": p.recorded["current"]}
	return unix.Unlink(p.path + ".lock")
}

func (p *player) foreignBind() (err error) {
	if p.foreign, err = bindForeign(p.path); err == nil {
		p.foreignFile, err = p.pin()
	}
	return err
}

func (p *player) foreignListen() error { return unix.Listen(p.foreign, unix.SOMAXCONN) }

func (p *player) foreignExit() error {
	fd := p.foreign
	p.foreign = -1
	return p.closeSocket(fd, p.foreignFile)
}

// closeSocket closes a socket of ours, whose bind made file. A peer that we are starting
// for another trace shares it until it execs, so it waits for that.
func (p *player) closeSocket(fd int, file uint64) error {
	err := unix.Close(fd)
	var st unix.Stat_t
	if unix.Lstat(p.path, &st) != nil || st.Ino != file {
		return err
	}
	for deadline := time.Now().Add(peer.Patience); isBound(p.path) && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	return err
}
