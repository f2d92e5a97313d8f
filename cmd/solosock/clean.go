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
	// Look first, so that a mistyped path or a live one gains no lock file.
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
		fmt.Println("removed the stale socket", path)
	} else {
		fmt.Println("nothing to remove at", path)
	}
	return nil
}
