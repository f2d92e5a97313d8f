// Package servers holds tests that replace the example HTTP daemons under busy clients,
// and so check the recipes of docs/restarting.md. `make test` here runs them.
package servers
