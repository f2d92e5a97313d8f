package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// killToListening times from the kill of a new holder to the standby's report that it
// listens. The standby first waits for settle or up to twice that, to fall asleep and
// to leave any poll at a random phase.
func killToListening(sock string, holderArgv []string, standby *peer, settle time.Duration) func() time.Duration {
	return func() time.Duration {
		holder := startPeer(holderArgv...).do("wait", sock)
		standby.ask("wait", sock)
		time.Sleep(settle + rand.N(settle))
		start := time.Now()
		check(holder.cmd.Process.Kill())
		standby.await("wait")
		d := time.Since(start)
		holder.end()
		standby.do("close", "")
		return d
	}
}

// takeover gives every arm the same holder, since most of the time goes on its death.
func takeover(dir string) {
	arms := []*arm{{name: "blocking flock"}, {name: "solosock, Go", target: 1.25}, {name: "solosock, Rust", target: 1.25}, {name: "gofrs/flock, polling at 10 ms"}}
	for i, argv := range [][]string{contender("blocking"), contender("solosock"), {*rustPeer}, contender("polling")} {
		standby := startPeer(argv...)
		defer standby.end()
		arms[i].measure = killToListening(dir+"/"+strconv.Itoa(i), contender("solosock"), standby, 30*time.Millisecond)
	}
	compare(200, arms...)
}

// nodeTakeover fits ten samples of solosock beside each one of proper-lockfile.
func nodeTakeover(dir string) {
	theirArgv := []string{"node", "node/proper-lockfile-peer.mjs"}
	theirStandby, ourStandby := startPeer(theirArgv...), startPeer(*nodePeer)
	defer theirStandby.end()
	defer ourStandby.end()
	theirs := &arm{name: "proper-lockfile's defaults", measure: killToListening(dir+"/a", theirArgv, theirStandby, 300*time.Millisecond)}
	ours := &arm{name: "solosock", target: 1.0 / 300, measure: killToListening(dir+"/b", []string{*nodePeer}, ourStandby, 300*time.Millisecond)}
	for range 4 {
		theirs.samples = append(theirs.samples, theirs.measure())
		for range 10 {
			ours.samples = append(ours.samples, ours.measure())
		}
	}
	report(theirs, ours)
}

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
