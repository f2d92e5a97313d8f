//go:build !linux

package main

// lostSocket is false, since the kernel does not say which file a socket is bound to.
func lostSocket(int, string) bool { return false }
