//go:build darwin || freebsd || netbsd || openbsd

package main

// Here only what access(2) and the sticky bit tell is foreseen.

func roomFor(string, int) error         { return nil }
func stickyGuardsOpen(string, int) bool { return false }
func appendOnly(string) error           { return nil }
func mountedOn(string) error            { return nil }
