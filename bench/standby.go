//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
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

// idle watches a guard and two waiters in each language, all at once, for one window a run.
func idle(dir string) {
	const window, nodeReach = 6 * time.Second, 0.2
	languages := []string{"Go", "Rust", "Node"}
	var peers [][]*peer
	for i, argv := range [][]string{contender("solosock"), {*rustPeer}, {*nodePeer}} {
		sock := dir + "/" + languages[i]
		peers = append(peers, []*peer{
			startPeer(argv...).do("wait", sock).ask("guard", ""),
			enqueue(startPeer(argv...), sock, 1),
			enqueue(startPeer(argv...), sock, 2),
		})
	}
	time.Sleep(2 * window) // for backoffs to settle, and V8's collection of what starting left
	all, used := slices.Concat(peers...), map[*peer][]time.Duration{}
	for run := range runs {
		for _, p := range all {
			used[p] = append(used[p], -p.cpuTime())
		}
		time.Sleep(window)
		for _, p := range all {
			used[p][run] += p.cpuTime()
		}
	}
	for _, p := range all {
		p.end()
	}

	share := func(p *peer, percent int) float64 { return 100 * percentile(used[p], percent) / float64(window) }
	cell := func(format string, p *peer) string {
		return fmt.Sprintf(format, share(p, 50), share(p, 0), share(p, 100))
	}
	fmt.Println("\n| Share of a core | Guard | First in line | Second in line |\n|---|---|---|---|")
	for i, language := range languages {
		fmt.Print("| ", language)
		for _, p := range peers[i] {
			fmt.Print(" | ", cell("%.3f%% (%.3f–%.3f)", p))
		}
		fmt.Println(" |")
	}
	node := peers[2][1]
	noteTarget("Idle, first in line: Node", "one core", cell("%.3f%% | %.3f–%.3f", node), fmt.Sprint(nodeReach, "%"), share(node, 50) <= nodeReach)
}
