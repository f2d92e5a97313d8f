//go:build !(linux || darwin || freebsd || netbsd || openbsd || windows)

package solosock

import (
	"errors"
	"runtime"

	"github.com/solosock/solosock/internal/sys"
)

// errPlatform is what newPath refuses every call with.
var errPlatform = errors.New("solosock does not support locking on " + runtime.GOOS)

func openLock(string) (sys.File, error) { return 0, errPlatform }
func flock(sys.File) error              { return errPlatform }
