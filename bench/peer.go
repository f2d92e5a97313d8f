//go:build linux

package main

import (
	"context"
	"encoding/json"
	"log"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/solosock/solosock"
)

// A message is a request or a reply of conformance/peer-protocol.md.
type message struct {
	Op      string `json:"op"`
	Path    string `json:"path,omitempty"`
	Name    string `json:"name,omitempty"`
	OK      bool   `json:"ok,omitempty"`
	Message string `json:"message,omitempty"`

	Daemon    []string `json:"daemon,omitempty"`
	TimeoutMs int      `json:"timeoutMs,omitempty"`
	Greeting  string   `json:"greeting,omitempty"`

	Returned int64 `json:"returned,omitempty"` // in Unix nanoseconds; only the benchmarks' own peers give it
}

type peer struct {
	cmd     *exec.Cmd
	send    *json.Encoder
	replies *json.Decoder
}

func contender(way string) []string { return []string{must(os.Executable()), "-contender", way} }

func startPeer(argv ...string) *peer {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stderr = os.Stderr
	p := &peer{cmd, json.NewEncoder(must(cmd.StdinPipe())), json.NewDecoder(must(cmd.StdoutPipe()))}
	check(cmd.Start())
	p.await("hello")
	return p
}

func (p *peer) ask(op, sock string) *peer {
	check(p.send.Encode(message{Op: op, Path: sock, Name: "bench"}))
	return p
}

func (p *peer) reply(op string) (reply message) {
	if check(p.replies.Decode(&reply)); reply.Op != op || !reply.OK {
		log.Panicf("%v: want %s, got %+v", p.cmd.Args, op, reply)
	}
	return reply
}

func (p *peer) await(op string) *peer {
	p.reply(op)
	return p
}

func (p *peer) do(op, sock string) *peer { return p.ask(op, sock).await(op) }

func (p *peer) end() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

// contend is as much of a peer as the benchmarks need, so that the Go arms differ
// only in how they wait.
func contend(way string) {
	requests, replies := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	var ln net.Listener
	var lock *os.File
	for m := (message{Op: "hello"}); ; {
		switch {
		case m.Op == "hello":
		case m.Op == "close":
			if check(ln.Close()); lock != nil {
				check(lock.Close())
			}
		case m.Op == "guard":
			check(ln.(*solosock.Listener).Guard(context.Background()))
		case way == "solosock":
			ln = must(solosock.WaitListener(context.Background(), m.Path))
		default:
			lock = must(os.Open(m.Path + ".lock"))
			check(syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
			check(os.Remove(m.Path))
			ln = must(net.Listen("unix", m.Path))
		}
		check(replies.Encode(message{Op: m.Op, OK: true, Returned: time.Now().UnixNano()}))
		if requests.Decode(&m) != nil {
			return
		}
	}
}
