//go:build !(linux || darwin || freebsd || netbsd || openbsd)

package main

import (
	"errors"
	"runtime"

	"github.com/solosock/solosock"
)

var errRun = errors.New("run is not supported on " + runtime.GOOS + ", where a program cannot inherit the lock")

func (job) supervise() error { return errRun }
func become([]string) error  { return errRun }

// lockForOwner has no owner to provide for: a lock file inherits its directory's ACL.
func lockForOwner(path string) (*solosock.Lock, error) { return solosock.TryLock(path) }
