// Package replay holds tests that pause the real peers at their system calls, to
// kill them there, fail the call, or follow a trace of the Quint model. README.md
// describes the method, and `make verify` runs it.
package replay
