//go:build linux

// Bench measures solosock beside its alternatives, on Linux. `make bench` builds what
// it needs and runs it. It prints the tables of docs/performance.md, which has the method.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
)

var (
	rustStandby = flag.String("rust-standby", "", "the program in the directory rust, an optimised build")
	rustPeer    = flag.String("rust", "", "the Rust peer, an optimised build")
	nodePeer    = flag.String("node", "", "the Node peer")
)

var benchmarks = []struct {
	name string
	run  func(dir string)
}{
	{"open", openClose},
	{"node-open", nodeOpenClose},
	{"accept", accept},
	{"takeover", takeover},
	{"node-takeover", nodeTakeover},
	{"restart", restart},
	{"dial", dial},
	{"cold-start", coldStart},
	{"idle", idle},
}

func main() {
	contender := flag.String("contender", "", "be a peer that waits in this way (internal)")
	server := flag.String("server", "", "be a server that is restarted in this way (internal)")
	daemon := flag.String("daemon", "", "be a daemon that a client starts on this path (internal)")
	flag.Parse()
	if *daemon != "" {
		greetOnce(*daemon)
		return
	}
	if *server != "" {
		serveUntilReplaced(*server, flag.Arg(0))
		return
	}
	if *contender != "" {
		contend(*contender)
		return
	}
	ran := 0
	for _, b := range benchmarks {
		if flag.NArg() == 0 || slices.Contains(flag.Args(), b.name) {
			dir := must(os.MkdirTemp("", "bench"))
			fmt.Printf("\n%s\n", b.name)
			b.run(dir)
			check(os.RemoveAll(dir))
			ran++
		}
	}
	if len(targets) > 0 {
		fmt.Print("\ntargets\n\n| Work | Baseline | Result | Runs | Target |\n|---|---|---|---|---|\n", strings.Join(targets, ""))
	}
	if ran < flag.NArg() {
		log.Fatalf("not all of %q are benchmarks", flag.Args())
	}
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
