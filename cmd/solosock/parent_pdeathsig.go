//go:build linux || freebsd

package main

import "syscall"

// dieWithParent forwards SIGKILL, the one signal that we cannot catch.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
