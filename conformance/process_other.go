//go:build !linux

package conformance

import (
	"testing"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// These are called only on Linux.

func hasPidfd() bool                         { return false }
func serverPID(*testing.T, *peer.Client) int { return 0 }
