// Package trap stops an unmodified program before its file and socket calls, and
// lets the caller decide when each one runs and whether it fails.
//
// It uses seccomp user notification, which needs Linux 5.19 and no privilege.
// Unlike ptrace, that stops only the calling thread and leaves signals alone, so
// the runtimes of Go and Node behave as they do in production.
package trap
