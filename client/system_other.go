//go:build !unix && !windows

package client

import "os/exec"

// These are never reached: package solosock refuses every path as unsupported.

func isUnserved(error) bool { return false }
func detach(*exec.Cmd)      {}
