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
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// Requests says hello, and then calls handle for each request until input ends or SIGTERM
// comes. That signal stays caught, so that a second one cannot cut the peer's close short.
func Requests(claims []peer.Claim, handle func(peer.Request)) {
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	lines := make(chan []byte)
	go readLines(lines)
	Reply("hello", peer.Reply{OK: true, PID: os.Getpid(), Claims: claims})
	for {
		var line []byte
		more := false
		select {
		case line, more = <-lines:
		case <-terminated:
		}
		if !more {
			return
		}
		var r peer.Request
		if err := json.Unmarshal(line, &r); err != nil {
			Reply(r.Op, peer.Reply{Code: "peer", Message: err.Error()})
			continue
		}
		if r.Path == nil {
			r.Path = new(string)
		}
		handle(r)
	}
}

// Reader names the function of the goroutine that outlives Requests after SIGTERM, since
// nothing can interrupt a read of standard input.
const Reader = "github.com/solosock/solosock/conformance/internal/serve.readLines"

func readLines(lines chan<- []byte) {
	defer close(lines)
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		lines <- []byte(input.Text())
	}
}

// Reply answers a request for op. It is one write, so any goroutine may call it.
func Reply(op string, r peer.Reply) {
	r.Op = op
	fmt.Println(r)
}

// An Echo greets and echoes the clients of one listener.
type Echo struct {
	done   chan struct{}
	linger atomic.Bool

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
	for {
		conn, err := ln.Accept()
		if errors.Is(err, net.ErrClosed) {
			if !e.linger.Load() {
				e.HangUp()
			}
			return
		} else if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors, most likely
			continue
		}
		_, _ = io.WriteString(conn, name+"\n") // before HangUp can see conn
		e.mu.Lock()
		e.conns[conn] = true
		e.mu.Unlock()
		go e.echo(conn)
	}
}

func (e *Echo) echo(conn net.Conn) {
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

// Linger has the connections stay open when the listener ends.
func (e *Echo) Linger() { e.linger.Store(true) }

// Done is closed once the listener has ended, and each of its clients has been greeted.
func (e *Echo) Done() <-chan struct{} { return e.done }
