//go:build !linux

package conformance

import (
	"errors"
	"syscall"
	"testing"

	"github.com/solosock/solosock/conformance/internal/peer"
)

func keepReading(*syscall.SysProcAttr) {}
func onNFS() bool                      { return false }

// The cases that call these skip first.

func isolate(*syscall.SysProcAttr)                       {}
func limitDescriptors(int, uint64) (func() error, error) { return nil, errors.ErrUnsupported }
func asUser(int, int, func() error) error                { return errors.ErrUnsupported }

var systemCases map[peer.Claim][]func(*testing.T)
