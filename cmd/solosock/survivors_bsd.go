//go:build darwin || freebsd || netbsd || openbsd

package main

import "github.com/solosock/solosock"

func adoptOrphans() {}

// mayHandOver is false, since nothing here shows whether a descendant of the program
// survives with the socket.
func mayHandOver(*solosock.Listener, string) bool { return false }
