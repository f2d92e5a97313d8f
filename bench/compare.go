//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// An arm is one way of doing the work.
type arm struct {
	name    string
	measure func() time.Duration
	samples []time.Duration
}

// compare samples every arm once a round, in a new order each time, so that a
// machine that drifts treats them alike. The first round only warms up.
func compare(rounds int, arms ...*arm) {
	for round := range rounds + 1 {
		for _, i := range rand.Perm(len(arms)) {
			if d := arms[i].measure(); round > 0 {
				arms[i].samples = append(arms[i].samples, d)
			}
		}
	}
	report(arms...)
}

func report(arms ...*arm) {
	for _, a := range arms {
		ratio := a.quartile(2) / arms[0].quartile(2)
		fmt.Printf("  %-36s %11.2f µs  (quartiles %.2f–%.2f, n=%d)  %.4g×\n",
			a.name, a.quartile(2), a.quartile(1), a.quartile(3), len(a.samples), ratio)
	}
}

// quartile is in microseconds.
func (a *arm) quartile(q int) float64 {
	slices.Sort(a.samples)
	return float64(a.samples[len(a.samples)*q/4]) / 1e3
}

// each times n runs of work, and returns the time for one.
func each(n int, work func()) time.Duration {
	start := time.Now()
	for range n {
		work()
	}
	return time.Since(start) / time.Duration(n)
}
