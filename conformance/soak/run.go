package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// A soak is what the players of one run share.
type soak struct {
	path      string
	stale     string // a stale socket, to link at path
	observer  *observer
	players   []*player
	calls     chan struct{}  // wakes a resting player
	evictions chan *eviction // gives a resting player a job
	plain     bool

	refusals, timeouts, replaced, kills, pauses atomic.Int64
	handovers, stops, replacements, leakChecks  atomic.Int64
}

var errEnough = errors.New("enough changes")

func run(ctx context.Context, c config) error {
	dir, err := os.MkdirTemp(c.scratch, "soak")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s := &soak{path: dir + "/s", stale: dir + "/stale", calls: make(chan struct{}), evictions: make(chan *eviction), plain: c.plain}
	if err := makeStale(s.stale); err != nil {
		return err
	}
	for range c.spinners {
		stop, err := startSpinner(c.nice)
		if err != nil {
			return err
		}
		defer stop()
	}

	ctx, cancel := context.WithTimeoutCause(ctx, c.limit, fmt.Errorf("the limit of %v ran out", c.limit))
	defer cancel()
	ctx, finish := context.WithCancelCause(ctx)
	defer finish(nil)
	s.observer = newObserver(s.path, c.changes, finish)
	for i := range c.instances {
		p := &player{soak: s, program: c.programs[i%len(c.programs)], seat: i, random: rand.New(rand.NewPCG(c.seed, uint64(i)))}
		s.players = append(s.players, p)
	}

	start := time.Now()
	var running sync.WaitGroup
	running.Go(func() { s.observer.patrol(ctx) })
	for _, p := range s.players {
		running.Go(func() { s.observer.fail(p.play(ctx)) })
	}
	running.Wait()
	s.summarize(time.Since(start))

	if err := s.observer.failure; err != nil {
		return err
	}
	if err := context.Cause(ctx); !errors.Is(err, errEnough) {
		return err
	}
	if !s.plain && min(s.handovers.Load(), s.stops.Load(), s.replacements.Load()) == 0 {
		return errors.New("it did not see a handover, a stop and a replacement; give more -changes")
	}
	return s.checkAftermath(c.programs[0])
}

// checkAftermath requires that one more start succeeds, and clears up after the rest.
func (s *soak) checkAftermath(prog program) error {
	p, err := prog.start()
	if err != nil {
		return err
	}
	reply, err := p.Call(peer.Wait(s.path, "last").WithTimeout(peer.Patience / 2))
	if err := errors.Join(err, p.End()); err != nil {
		return err
	}
	if !reply.OK {
		return violation("the last start failed: " + reply.Message)
	}
	for _, name := range []string{s.path, s.path + ".queue"} {
		if _, err := os.Lstat(name); err == nil {
			return violation(name + " was left behind")
		}
	}
	return nil
}

func (s *soak) summarize(took time.Duration) {
	o := s.observer
	fmt.Printf("%d changes of owner in %.1fs (%.0f a second), and %d checks that the holder answers\n",
		o.changes, took.Seconds(), float64(o.changes)/took.Seconds(), o.checks)
	fmt.Printf("%d kills, %d pauses, %d stale sockets replaced, %d opens refused, %d waits timed out\n",
		s.kills.Load(), s.pauses.Load(), s.replaced.Load(), s.refusals.Load(), s.timeouts.Load())
	fmt.Printf("%d handovers, %d stops, %d replacements, %d checks for leaked descriptors\n",
		s.handovers.Load(), s.stops.Load(), s.replacements.Load(), s.leakChecks.Load())
	for _, p := range s.players {
		fmt.Printf("  seat %d, %s: won %d by opening and %d by waiting\n", p.seat, p.program.name, p.opened, p.waited)
	}
}

func (prog program) start() (*peer.Peer, error) {
	return peer.Start([]string{"sh", "-c", "exec " + prog.command})
}

func makeStale(path string) error {
	ln, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return err
	}
	ln.SetUnlinkOnClose(false)
	return ln.Close()
}

// startSpinner starts a process that ends with its input, and so cannot outlive us.
func startSpinner(nice int) (stop func(), err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("nice", "-n", strconv.Itoa(nice), self, "-spin")
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return func() {
		_ = stdin.Close()
		_ = cmd.Wait()
	}, cmd.Start()
}

func spin() {
	var ended atomic.Bool
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		ended.Store(true)
	}()
	for !ended.Load() {
	}
	os.Exit(0)
}
