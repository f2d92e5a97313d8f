// Command soak makes peers fight over one path. They open, wait, hand over, stop and
// replace each other, and are killed and paused at random, while an observer checks that
// there are never two holders and that the holder can always be reached.
//
// It exits with status 0 if it saw no violation, 1 if it saw one, and 2 if it could
// not tell.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"syscall"
	"time"
)

// A program is a kind of peer.
type program struct {
	name    string
	command string // for sh
}

type config struct {
	programs  []program
	instances int
	spinners  int
	nice      int
	changes   int
	limit     time.Duration
	seed      uint64
	scratch   string
	plain     bool
}

func main() {
	var c config
	flag.Func("peer", "a peer, as `NAME=COMMAND`; repeat it to mix several", func(value string) error {
		m := regexp.MustCompile(`^([\w-]+)=(.+)$`).FindStringSubmatch(value)
		if m == nil {
			return errors.New("give a name and a command, such as mine='python3 /src/peer.py'")
		}
		c.programs = append(c.programs, program{m[1], m[2]})
		return nil
	})
	flag.IntVar(&c.instances, "instances", 6, "how many peers run at once")
	flag.IntVar(&c.spinners, "spinners", runtime.NumCPU(), "how many processes do nothing but use a core")
	flag.IntVar(&c.nice, "nice", 0, "how far the spinners give way to the peers, up to 19")
	flag.IntVar(&c.changes, "changes", 10000, "how many changes of owner to see")
	flag.DurationVar(&c.limit, "limit", 30*time.Minute, "fail if that takes longer than this")
	flag.Uint64Var(&c.seed, "seed", 0, "fixes each peer's choices, though not the scheduler's; 0 picks one")
	flag.StringVar(&c.scratch, "scratch", "/tmp", "the `directory` to work in")
	flag.BoolVar(&c.plain, "plain", false, "only open, wait and close: for a peer or a kernel that cannot stop a holder")
	wrong := flag.Bool("expect-violation", false, "succeed only if there is a violation: for a peer that is known to be wrong")
	spinner := flag.Bool("spin", false, "be a spinner, until standard input ends")
	flag.Parse()
	if *spinner {
		spin()
	}
	if len(c.programs) == 0 || flag.NArg() > 0 || c.instances < 2 || c.changes < 1 {
		fmt.Fprintln(os.Stderr, "soak: give at least one -peer, two -instances and one of -changes, and no other argument")
		os.Exit(2)
	}
	runtime.GOMAXPROCS(1) // we only pass messages, and idle threads would spin on the peers' cores
	for c.seed == 0 {
		c.seed = uint64(rand.Uint32())
	}
	fmt.Printf("seed %d: %d instances, %d spinners at nice %d\n", c.seed, c.instances, c.spinners, c.nice)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, c)
	stop()
	os.Exit(verdict(err, *wrong, c.seed))
}

func verdict(err error, expectViolation bool, seed uint64) (status int) {
	violated := errors.As(err, new(violation))
	switch {
	case violated && expectViolation:
		fmt.Printf("ok, found the expected violation: %v\n", err)
		return 0
	case violated:
		fmt.Printf("FAIL with seed %d: %v\n", seed, err)
		return 1
	case err != nil:
		fmt.Printf("FAIL with seed %d, unfinished: %v\n", seed, err)
		return 2
	case expectViolation:
		fmt.Printf("FAIL with seed %d: found no violation, and one was expected\n", seed)
		return 2
	}
	fmt.Println("ok, no violation")
	return 0
}
