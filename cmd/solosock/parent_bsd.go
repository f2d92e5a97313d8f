//go:build darwin || netbsd || openbsd

package main

import "syscall"

// dieWithParent has nothing to ask for here. A program whose wrapper is killed runs
// on, and keeps the lock.
func dieWithParent() *syscall.SysProcAttr { return nil }
