// Package stage runs a peer one system call at a time, and names each call after
// the step of the protocol that it belongs to.
package stage
