//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// enqueue returns once p has the nth ticket.
func enqueue(p *peer, sock string, n int) *peer {
	for p.ask("wait", sock); len(must(filepath.Glob(sock+".queue/t.*"))) < n; {
		time.Sleep(time.Millisecond)
	}
	return p
}

func (p *peer) cpuTime() (total time.Duration) {
	for _, name := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.cmd.Process.Pid))) {
		total += time.Duration(must(strconv.Atoi(strings.Fields(string(must(os.ReadFile(name))))[0])))
	}
	return total
}

func idle(dir string) {
	const windows, window = 5, 6 * time.Second
	var arms []*arm
	var peers []*peer
	for i, argv := range [][]string{contender("solosock"), {*rustPeer}, {*nodePeer}} {
		sock, language := dir+"/"+strconv.Itoa(i), []string{"Go", "Rust", "Node"}[i]
		arms = append(arms, &arm{name: language + ", Guard"}, &arm{name: language + ", first waiter"}, &arm{name: language + ", second waiter"})
		peers = append(peers, startPeer(argv...).do("wait", sock).ask("guard", ""),
			enqueue(startPeer(argv...), sock, 1), enqueue(startPeer(argv...), sock, 2))
	}
	time.Sleep(window) // for backoffs and compilers to settle
	for range windows {
		before := make([]time.Duration, len(peers))
		for i, p := range peers {
			before[i] = p.cpuTime()
		}
		time.Sleep(window)
		for i, p := range peers {
			arms[i].samples = append(arms[i].samples, p.cpuTime()-before[i])
		}
	}
	for i, a := range arms {
		percent := func(q int) float64 { return 100 * a.quartile(q) / float64(window.Microseconds()) }
		fmt.Printf("  %-36s %.3f%% of a core  (quartiles %.3f–%.3f)\n", a.name, percent(2), percent(1), percent(3))
		peers[i].end()
	}
}
