// Package serve is the peer's side of peer-protocol.md, for the peers written in Go.
package serve

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// Requests says hello, and then calls handle for each request until input ends.
func Requests(handle func(peer.Request)) {
	Reply("hello", peer.Reply{OK: true, PID: os.Getpid()})
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var r peer.Request
		if err := json.Unmarshal(lines.Bytes(), &r); err != nil {
			Reply(r.Op, peer.Reply{Code: "peer", Message: err.Error()})
			continue
		}
		if r.Path == nil {
			r.Path = new(string)
		}
		handle(r)
	}
}

// Reply answers a request for op. It is one write, so any goroutine may call it.
func Reply(op string, r peer.Reply) {
	r.Op = op
	fmt.Println(r)
}

// An Echo greets and echoes the clients of one listener.
type Echo struct {
	done chan struct{}

	mu    sync.Mutex
	conns map[net.Conn]bool
}

// NewEcho serves ln until it is closed.
func NewEcho(ln net.Listener, name string) *Echo {
	e := &Echo{done: make(chan struct{}), conns: map[net.Conn]bool{}}
	go e.accept(ln, name)
	return e
}

func (e *Echo) accept(ln net.Listener, name string) {
	defer close(e.done)
	defer e.HangUp()
	for {
		conn, err := ln.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors, most likely
			continue
		}
		e.mu.Lock()
		e.conns[conn] = true
		e.mu.Unlock()
		go e.echo(conn, name)
	}
}

func (e *Echo) echo(conn net.Conn, name string) {
	_, _ = io.WriteString(conn, name+"\n")
	// The wrappers keep Copy from splicing, which would leave pipes in a pool.
	_, _ = io.CopyBuffer(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}, make([]byte, 256))
	_ = conn.Close()
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.conns, conn)
}

// HangUp closes the connections that are open now.
func (e *Echo) HangUp() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for conn := range e.conns {
		_ = conn.Close()
	}
}

// Done is closed once the listener is, and its connections too.
func (e *Echo) Done() <-chan struct{} { return e.done }
