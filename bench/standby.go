//go:build linux

package main

import (
	"fmt"
	"log"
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
		sock, language, firstTarget := dir+"/"+strconv.Itoa(i), []string{"Go", "Rust", "Node"}[i], []float64{0.1, 0.1, 1}[i]
		arms = append(arms, &arm{name: language + ", Guard", target: 0.1},
			&arm{name: language + ", first waiter", target: firstTarget}, &arm{name: language + ", second waiter", target: 0.1})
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
		fmt.Printf("  %-36s %.3f%% of a core  (quartiles %.3f–%.3f)%s\n", a.name, percent(2), percent(1), percent(3), verdict(percent(2), a.target, "%"))
		peers[i].end()
	}
}

// drain queues processes and has each close as soon as it listens. It reads their
// replies in order of arrival, and none closes until it is read, so one that was
// served out of turn would stop the drain; the watchdog reports that.
func drain(dir string) {
	for i, argv := range [][]string{contender("solosock"), {*rustPeer}} {
		sock, language := dir+"/"+strconv.Itoa(i), []string{"Go", "Rust"}[i]
		pool := make([]*peer, 501)
		for i := range pool {
			pool[i] = startPeer(argv...)
		}
		handover := func(n int) func() time.Duration {
			return func() time.Duration {
				pool[0].do("wait", sock)
				for i := 1; i <= n; i++ {
					enqueue(pool[i], sock, i)
				}
				time.Sleep(time.Second)
				defer time.AfterFunc(5*time.Minute, func() { log.Fatal("a waiter was served out of order") }).Stop()
				turn := 0
				d := each(n, func() {
					pool[turn].ask("close", "")
					turn++
					pool[turn].await("wait")
				})
				pool[n].ask("close", "")
				for _, p := range pool[:n+1] {
					p.await("close")
				}
				return d
			}
		}
		compare(5, &arm{name: language + ", 50 waiters, in order", measure: handover(50)},
			&arm{name: language + ", 500 waiters, in order", target: 2, measure: handover(500)})
		for _, p := range pool {
			p.end()
		}
	}
	var samples map[string][]time.Duration
	script(&samples, "node/drain.mjs", dir)
	report(&arm{name: "Node, 50 waiters, in order", samples: samples["50"]}, &arm{name: "Node, 500 waiters, in order", target: 2, samples: samples["500"]})
}
