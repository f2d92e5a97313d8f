// Package peer drives a program that speaks the protocol of peer-protocol.md.
package peer

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Patience bounds every wait. It is there to catch a hang, never to judge speed.
const Patience = 60 * time.Second

// A Peer is a running peer program. Once it has said hello, it is safe for
// concurrent use.
type Peer struct {
	// PID is the number that the peer gave for itself, in its own PID namespace.
	PID int
	// Claims are what it says that it can do, beyond [Base].
	Claims []Claim

	cmd    *exec.Cmd
	target int // the process to signal
	stdin  io.WriteCloser
	done   chan struct{}

	// These may be read once done is closed.
	stderr  strings.Builder
	exitErr error

	mu      sync.Mutex
	replies map[string]chan Reply
}

// Start is [Launch] and then [Peer.Hello].
func Start(command []string, adjust ...func(*exec.Cmd)) (*Peer, error) {
	p, err := Launch(command, adjust...)
	if err != nil {
		return nil, err
	}
	if err := p.Hello(); err != nil {
		p.Kill()
		return nil, err
	}
	return p, nil
}

// Launch starts command in a process group of its own. Each adjust function may
// change anything about the command but its standard input and output; its
// SysProcAttr is not nil.
func Launch(command []string, adjust ...func(*exec.Cmd)) (*Peer, error) {
	if len(command) == 0 {
		return nil, errors.New("the peer's command is empty")
	}
	cmd := exec.Command(command[0], command[1:]...)
	p := &Peer{cmd: cmd, done: make(chan struct{}), replies: map[string]chan Reply{}}
	cmd.Stderr = &p.stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	for _, f := range adjust {
		f(cmd)
	}
	var err error
	if p.stdin, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting peer: %w", err)
	}
	p.target = cmd.Process.Pid
	go p.read(stdout)
	return p, nil
}

// Hello awaits the peer's first line and sets p.PID and p.Claims.
func (p *Peer) Hello() error {
	hello, err := p.Await("hello")
	if err != nil {
		return err
	}
	p.PID, p.Claims = hello.PID, hello.Claims
	// Behind a wrapper such as `cargo run`, the peer is not the process we started.
	// In another PID namespace its number means nothing here, and fails this test.
	if group, err := syscall.Getpgid(p.PID); err == nil && group == p.cmd.Process.Pid {
		p.target = p.PID
	}
	return nil
}

func (p *Peer) read(stdout io.Reader) {
	var garbled error
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		var r Reply
		if err := json.Unmarshal(lines.Bytes(), &r); err != nil {
			garbled = fmt.Errorf("it wrote %q: %w", lines.Text(), err)
			_ = p.cmd.Process.Kill()
			break
		}
		p.queue(r.Op) <- r
	}
	p.exitErr = errors.Join(garbled, p.cmd.Wait())
	close(p.done)
}

func (p *Peer) queue(op string) chan Reply {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.replies[op] == nil {
		p.replies[op] = make(chan Reply, 16)
	}
	return p.replies[op]
}

// Send writes a request and does not wait for its reply.
func (p *Peer) Send(r Request) error {
	if _, err := io.WriteString(p.stdin, r.String()+"\n"); err != nil {
		return fmt.Errorf("sending %s to %s: %w", r, p, err)
	}
	return nil
}

// Replies returns the replies to op that nobody has taken yet. The channel is never
// closed: select on [Peer.Done] as well.
func (p *Peer) Replies(op string) <-chan Reply { return p.queue(op) }

// Await takes the next reply to op. A refusal is a reply; the error is for a peer
// that ended or hangs.
func (p *Peer) Await(op string) (Reply, error) {
	replies := p.queue(op)
	select {
	case r := <-replies:
		return r, nil
	case <-p.done:
		if len(replies) > 0 {
			return <-replies, nil
		}
		return Reply{}, fmt.Errorf("%s ended with no reply to %q: %s\n%s", p, op, p.ending(), &p.stderr)
	case <-time.After(Patience):
		return Reply{}, fmt.Errorf("%s gave no reply to %q in %v", p, op, Patience)
	}
}

// Call is Send and then Await.
func (p *Peer) Call(r Request) (Reply, error) {
	if err := p.Send(r); err != nil {
		return Reply{}, err
	}
	return p.Await(r.Op)
}

// Done is closed once the process has ended and all its replies are queued.
func (p *Peer) Done() <-chan struct{} { return p.done }

// End closes the peer's input, and fails unless it then exits with status 0.
func (p *Peer) End() error {
	_ = p.stdin.Close()
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.Kill()
		return fmt.Errorf("%s was still running %v after its input ended\n%s", p, Patience, &p.stderr)
	}
	if p.exitErr != nil {
		return fmt.Errorf("%s ended badly: %w\n%s", p, p.exitErr, &p.stderr)
	}
	return nil
}

func (p *Peer) ending() string {
	if p.exitErr != nil {
		return p.exitErr.Error()
	}
	return "exit status 0"
}

func (p *Peer) String() string {
	return fmt.Sprintf("%s (pid %d)", strings.Join(p.cmd.Args, " "), p.target)
}
