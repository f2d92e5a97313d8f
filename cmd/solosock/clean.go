package main

import (
	"errors"
	"flag"
	"fmt"

	"github.com/solosock/solosock"
)

func clean(args []string) error {
	path, err := parsePath(flag.NewFlagSet("clean", flag.ContinueOnError), args)
	if err != nil {
		return err
	}
	if err := solosock.Validate(path); err != nil {
		return err
	}
	// Look first, so that a path which cannot be cleaned gains no lock file.
	st, err := solosock.Inspect(path)
	switch {
	case err != nil:
		return err
	case st.Socket == solosock.SocketNotSocket:
		return fmt.Errorf("refusing to remove %s: not a socket", path)
	case st.Socket == solosock.SocketLive && st.Lock == solosock.LockHeld:
		return &solosock.Error{Code: solosock.CodeLocked, Path: path, Owner: st.Owner}
	case st.Socket == solosock.SocketLive:
		return &solosock.Error{Code: solosock.CodeLive, Path: path}
	case st.Socket == solosock.SocketUnknown && !hasLockFile(path):
		return fmt.Errorf("refusing to remove %s: it cannot be examined; run this as its owner or as root", path)
	case st.Socket == solosock.SocketStale && !hasLockFile(path):
		if err := mayRemove(path); err != nil {
			return fmt.Errorf("removing stale socket %s: %w", path, err)
		}
	}
	removed := false
	if st.Socket != solosock.SocketAbsent {
		lock, err := lockForOwner(path)
		if err != nil {
			return err
		}
		removed, err = lock.ClearStale()
		if err := errors.Join(err, lock.Close()); err != nil {
			return err
		}
	}
	if removed {
		return printLines("removed the stale socket " + path)
	}
	return printLines("nothing to remove at " + path)
}
