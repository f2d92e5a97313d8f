//go:build !unix && !windows

package client

import (
	"errors"
	"os"
	"os/exec"
)

// These are never reached: package solosock refuses every path as unsupported.

func isUnserved(error) bool                  { return false }
func detach(*exec.Cmd)                       {}
func rootDirectory() string                  { return "" }
func createUnnamed(string) (*os.File, error) { return nil, errors.ErrUnsupported }
