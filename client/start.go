package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"

	"github.com/solosock/solosock"
)

// DialOrStart is [Dial], and starts the daemon if nobody holds the path. Clients that
// race take turns on sockPath+".start.lock", so only one of them starts it.
//
// The daemon function is called at most once, and returns a command that has not been
// started. That command must take the path with package solosock, and must not fork
// into the background: it is already detached from the caller's terminal and process
// group. It is never killed, even when ctx ends. If it exits before it serves, and no
// other instance has the path, the error says so and wraps its [*exec.ExitError].
//
// Call DialOrStart once, and dial normally afterwards. A client that redials by
// itself, as gRPC does, would otherwise revive a daemon that was told to stop.
func DialOrStart(ctx context.Context, sockPath string, daemon func() (*exec.Cmd, error)) (net.Conn, error) {
	s := &starter{sockPath: sockPath, daemon: daemon}
	defer s.endTurn()
	return dial(ctx, sockPath, s.step)
}

// A starter is one call's progress towards starting the daemon.
type starter struct {
	sockPath string
	daemon   func() (*exec.Cmd, error)

	turn    *solosock.Lock // the start lock, kept until the daemon serves
	exited  chan error     // non-nil once the daemon is started
	exitErr error          // non-nil once it has exited
}

// step does what can be done now, and returns nil to have the path dialled again.
func (s *starter) step() error {
	if s.turn == nil {
		turn, err := solosock.TryLock(s.sockPath + ".start")
		if errors.Is(err, solosock.ErrInUse) {
			return nil
		} else if err != nil {
			if st, _ := solosock.Inspect(s.sockPath); claimed(st) {
				return nil // a client that could not start the daemon can still wait for it
			}
			return fmt.Errorf("starting the daemon for %s: %w", s.sockPath, err)
		}
		s.turn = turn
	}
	if s.exited != nil && s.exitErr == nil {
		select {
		case s.exitErr = <-s.exited:
		default:
			return nil
		}
	}
	if taken, err := s.taken(); taken || err != nil {
		return err
	}
	if s.exitErr != nil {
		return fmt.Errorf("the daemon for %s exited before it served: %w", s.sockPath, s.exitErr)
	}
	if err := s.start(); err != nil {
		return fmt.Errorf("starting the daemon for %s: %w", s.sockPath, err)
	}
	return nil
}

// claimed reports whether some instance has the path, or is next in line for it. One
// that is starting or draining holds the lock while nothing is served.
func claimed(st solosock.Status) bool {
	return st.Lock == solosock.LockHeld || st.Socket == solosock.SocketLive || st.Waiters > 0
}

// taken reports whether some instance has the path or waits for it. Where Inspect cannot
// see the lock, as in a container, it tries the lock to find out.
func (s *starter) taken() (bool, error) {
	st, err := solosock.Inspect(s.sockPath)
	switch {
	case err != nil:
		return false, err
	case claimed(st):
		return true, nil
	case st.Lock == solosock.LockFree:
		return false, nil
	}
	// Taking the lock is the last resort, since it can turn a starting daemon away.
	lock, err := solosock.TryLock(s.sockPath)
	if errors.Is(err, solosock.ErrInUse) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	return false, lock.Close()
}

func (s *starter) start() error {
	if s.daemon == nil {
		return errors.New("no daemon function was given")
	}
	cmd, err := s.daemon()
	if err != nil {
		return err
	}
	if cmd == nil {
		return errors.New("the daemon function returned no command")
	}
	cmd.Cancel, cmd.WaitDelay = nil, 0 // or exec.CommandContext would kill it
	detach(cmd)
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	s.exited = exited
	go func() { // outlives the call, so that the daemon is not left a zombie
		err := cmd.Wait()
		if err == nil {
			err = &exec.ExitError{ProcessState: cmd.ProcessState}
		}
		exited <- err
	}()
	return nil
}

func (s *starter) endTurn() {
	if s.turn != nil {
		_ = s.turn.Close()
	}
}
