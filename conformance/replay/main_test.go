//go:build linux && (amd64 || arm64)

package replay

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/solosock/solosock/conformance/internal/peer"
	"github.com/solosock/solosock/conformance/internal/trap"
	"github.com/solosock/solosock/conformance/replay/internal/stage"
)

var (
	peersDir    = flag.String("peers", "", "the `directory` that holds the peers go, node, rust and lockfree")
	outsidePeer = flag.String("peer", "", "the shell `command` of a peer that TestReplay plays in place of those")
)

var languages = []string{"go", "node", "rust"}

// outsideLanguage stands for -peer in a cast.
const outsideLanguage = "yours"

func TestMain(m *testing.M) {
	trap.Main()
	m.Run()
}

// A troupe hands out peers, and takes back those that came through a test clean:
// starting Node costs more than all the rest of most tests.
type troupe struct {
	idle    map[string][]*stage.Instance
	outside string // a program that becomes -peer
}

func newTroupe(t *testing.T) *troupe {
	t.Helper()
	if *peersDir == "" && *outsidePeer == "" {
		t.Skip("no -peers given: run `make verify` in this directory")
	}
	if err := trap.Supported(); err != nil {
		if os.Getenv("SOLOSOCK_NO_SKIP") == "1" {
			t.Fatal(err)
		}
		t.Skip(err)
	}
	tr := &troupe{idle: map[string][]*stage.Instance{}}
	if *outsidePeer != "" {
		tr.outside = filepath.Join(t.TempDir(), outsideLanguage)
		check(t, os.WriteFile(tr.outside, []byte("#!/bin/sh\nexec "+*outsidePeer+"\n"), 0o700))
	}
	t.Cleanup(func() {
		for _, instances := range tr.idle {
			for _, in := range instances {
				check(t, in.Kill())
			}
		}
	})
	return tr
}

func (tr *troupe) take(language string) (*stage.Instance, error) {
	idle := tr.idle[language]
	switch {
	case len(idle) == 0 && language == outsideLanguage:
		return stage.Start(tr.outside)
	case len(idle) == 0:
		return stage.Start(filepath.Join(*peersDir, language))
	}
	tr.idle[language] = idle[1:]
	return idle[0], nil
}

// giveBack keeps in for another test if it holds nothing, and kills it otherwise.
func (tr *troupe) giveBack(language string, in *stage.Instance) error {
	if held, err := in.Descriptors(); err != nil || len(held) > 0 || in.At != nil || in.Dead() || in.Detached() {
		return in.Kill()
	}
	tr.idle[language] = append(tr.idle[language], in)
	return nil
}

// eachLanguage runs test once for each language, side by side.
func eachLanguage(t *testing.T, test func(t *testing.T, tr *troupe, language string)) {
	t.Parallel()
	for _, language := range languages {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			test(t, newTroupe(t), language)
		})
	}
}

// newPath returns a socket path in an empty directory. It is short enough to bind,
// and has no symlink in it, so that /proc spells it the same way.
func newPath() (string, error) {
	dir, err := os.MkdirTemp("", "replay")
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	return filepath.Join(dir, "s"), err
}

// group is one that we may give a file to. It differs from the one a file is born
// with unless we are an ordinary user with only one.
var group = func() int {
	if os.Geteuid() == 0 {
		return os.Getegid() + 1
	}
	groups, _ := os.Getgroups()
	for _, gid := range groups {
		if gid != os.Getegid() {
			return gid
		}
	}
	return os.Getegid()
}()

// openShared is an open that needs both chown and chmod.
func openShared(path, name string) peer.Request {
	return peer.Open(path, name).WithGroup(strconv.Itoa(group))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// figure prints what a test showed, if it passed, without the flood of -v.
func figure(t *testing.T, format string, args ...any) {
	if !t.Failed() {
		fmt.Printf(format+"\n", args...)
	}
}
