//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/cloudflare/tableflip"

	"github.com/solosock/solosock"
)

// restart compares the longest wait of one busy client, from the moment that a restart is
// asked for until shortly after the new process has answered. The servers answer with their
// pid as they accept, so there is nothing to drain. A request that fails ends the benchmark.
func restart(dir string) {
	theirs, ours := &restarted{way: "tableflip", sock: dir + "/a"}, &restarted{way: "solosock", sock: dir + "/b"}
	for _, s := range []*restarted{theirs, ours} {
		s.start()
		defer func() { _ = syscall.Kill(s.pid, syscall.SIGKILL) }()
		for err := os.ErrNotExist; err != nil; time.Sleep(time.Millisecond) {
			s.pid, err = askPID(s.sock)
		}
	}
	compare("Longest wait in a restart", 250,
		&arm{name: "cloudflare/tableflip", measure: func() time.Duration {
			return theirs.longestWait(func() { check(syscall.Kill(theirs.pid, syscall.SIGHUP)) })
		}},
		&arm{name: "solosock", reach: 2, measure: func() time.Duration { return ours.longestWait(ours.start) }},
		&arm{name: "no restart", measure: func() time.Duration { return ours.longestWait(nil) }})
}

// A restarted is a line of server processes, of which pid is the latest.
type restarted struct {
	way, sock string
	pid       int
}

func (s *restarted) start() {
	cmd := exec.Command(must(os.Executable()), "-server", s.way, s.sock)
	cmd.Stderr = os.Stderr
	check(cmd.Start())
	go func() { _ = cmd.Wait() }()
}

func (s *restarted) longestWait(trigger func()) (longest time.Duration) {
	const tail = 20 * time.Millisecond // covers the old process's exit
	old, end := s.pid, time.Now().Add(tail)
	if trigger != nil {
		trigger()
	}
	for trigger != nil && s.pid == old || time.Now().Before(end) {
		start := time.Now()
		pid := must(askPID(s.sock))
		longest = max(longest, time.Since(start))
		if pid != old && s.pid == old {
			s.pid, end = pid, time.Now().Add(tail)
		}
	}
	return longest
}

func askPID(sock string) (int, error) {
	conn, err := net.Dial("unix", sock)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	return strconv.Atoi(string(must(io.ReadAll(conn))))
}

func serveUntilReplaced(way, sock string) {
	var ln net.Listener
	var replaced <-chan struct{}
	if way == "solosock" {
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		defer stop()
		ln, replaced = must(solosock.WaitListener(ctx, sock, solosock.WithReplace())), ctx.Done()
	} else {
		hangUp, stop := signal.NotifyContext(context.Background(), syscall.SIGHUP)
		defer stop()
		upgrader := must(tableflip.New(tableflip.Options{}))
		ln, replaced = must(upgrader.Listen("unix", sock)), upgrader.Exit()
		check(upgrader.Ready())
		context.AfterFunc(hangUp, func() {
			// An upgrade is refused until the process before this one is gone.
			check(upgrader.WaitForParent(context.Background()))
			check(upgrader.Upgrade())
		})
	}
	closed := make(chan error)
	go func() {
		<-replaced
		closed <- ln.Close()
	}()
	for {
		conn, err := ln.Accept()
		if errors.Is(err, net.ErrClosed) {
			check(<-closed)
			return
		}
		check(err)
		must(fmt.Fprint(conn, os.Getpid()))
		check(conn.Close())
	}
}
