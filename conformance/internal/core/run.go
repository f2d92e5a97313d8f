//go:build linux && (amd64 || arm64)

package core

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Placeholder stands for the socket path in a command line.
const Placeholder = "{}"

// A Guarantee is one of the README's, by its number, or Mixed.
type Guarantee int

// The guarantees.
const (
	OneHolder Guarantee = iota + 1
	SparesSockets
	Recovers
	OwnerKeeps
	SparesFiles
	FinalAccess
	Mixed // the daemon and its rival exclude each other
)

// A Plan says what to judge.
type Plan struct {
	Command []string
	Rival   []string      // another daemon to race it against, or nil
	Only    string        // CHECK or CHECK:N, or "" for all
	Timeout time.Duration // for a start, an exit, or a restart after a crash
	Dir     string        // an empty directory with a short name
}

// A Try is the outcome of one trial.
type Try struct {
	Check  string
	N      int
	Tests  []Guarantee
	Staged bool // an instance was held at a system call
	Steps  []string
	Broke  map[Guarantee]string // what was seen
	Note   string               // about a guarantee that held
	Err    error                // why the trial could not be finished
}

// Name is what Plan.Only takes to repeat the trial.
func (t Try) Name() string { return fmt.Sprint(t.Check, ":", t.N) }

// A Result holds the tries in the order of their checks.
type Result struct {
	Tries  []Try
	Limits []string // what could not be tried here
}

// Run carries out the plan. It fails if the daemon cannot be judged at all.
func Run(ctx context.Context, plan Plan) (Result, error) {
	chosen, only, err := choose(plan)
	if err != nil {
		return Result{}, err
	}
	s := &subject{Plan: plan, ctx: ctx}
	if err := s.survey(); err != nil {
		return Result{}, err
	}
	tries := make([][]Try, len(chosen))
	var running sync.WaitGroup
	for i, c := range chosen {
		running.Go(func() { tries[i] = s.series(c, only) })
	}
	running.Wait()
	return Result{slices.Concat(tries...), s.limits}, ctx.Err()
}

// choose returns the checks to run, and the number of their one trial, or 0 for all.
func choose(plan Plan) (chosen []check, only int, err error) {
	chosen = checks
	if plan.Rival != nil {
		chosen = slices.Concat(checks, mixedChecks)
	}
	if plan.Only == "" {
		return chosen, 0, nil
	}
	name, number, numbered := strings.Cut(plan.Only, ":")
	if only, err = strconv.Atoi(number); numbered && (err != nil || only < 1) {
		return nil, 0, fmt.Errorf("%q has no trial's number after its colon", plan.Only)
	}
	var names []string
	for _, c := range chosen {
		if c.name == name {
			return []check{c}, only, nil
		}
		names = append(names, c.name)
	}
	return nil, 0, fmt.Errorf("no check is named %q; there are %s", name, strings.Join(names, ", "))
}

// series runs a check's trials until there are no more, or nothing is left to break.
func (s *subject) series(c check, only int) (tries []Try) {
	broken := map[Guarantee]bool{}
	for n := max(only, 1); n <= maxTrials && len(broken) < len(c.tests); n++ {
		try, made := s.try(c, n)
		if !made {
			break
		}
		tries = append(tries, try)
		if try.Err != nil || only != 0 {
			break
		}
		for g := range try.Broke {
			broken[g] = true
		}
	}
	return tries
}

// maxTrials ends the series of a daemon that never runs out of new steps.
const maxTrials = 100
