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
	reach   float64         // the most that its ratio should be, if it has a target
	samples []time.Duration // in the order in which they were taken
}

// runs is how many consecutive parts the samples are cut into, to show how a figure varies.
const runs = 5

func compare(work string, rounds int, arms ...*arm) {
	sample(rounds, arms...)
	report(work, arms...)
}

// sample measures every arm once a round, in a new order each time, so that a
// machine that drifts treats them alike. The first round only warms up.
func sample(rounds int, arms ...*arm) {
	for round := range rounds + 1 {
		for _, i := range rand.Perm(len(arms)) {
			if d := arms[i].measure(); round > 0 {
				arms[i].samples = append(arms[i].samples, d)
			}
		}
	}
}

// report prints a Markdown table. The first arm is the baseline.
func report(work string, arms ...*arm) {
	fmt.Printf("\n| %s | Median | Quartiles | Ratio | Runs |\n|---|---|---|---|---|\n", work)
	base := arms[0]
	for _, a := range arms {
		var ratios []float64
		for run := range runs {
			ratios = append(ratios, median(a.run(run))/median(base.run(run)))
		}
		ratio := median(a.samples) / median(base.samples)
		cells := fmt.Sprintf("%.2f× | %.2f–%.2f", ratio, slices.Min(ratios), slices.Max(ratios))
		if a == base {
			cells = "1 |"
		}
		fmt.Printf("| %s | %s | %s |\n", a.name, a.times(), cells)
		if a.reach != 0 {
			noteTarget(work+": "+a.name, base.name, cells, fmt.Sprintf("%g×", a.reach), ratio <= a.reach)
		}
	}
}

func (a *arm) run(i int) []time.Duration {
	return a.samples[len(a.samples)*i/runs : len(a.samples)*(i+1)/runs]
}

// times returns the cells for the median and the quartiles.
func (a *arm) times() string {
	scale, unit := 1e3, "µs"
	if median(a.samples) >= 2e5 {
		scale, unit = 1e6, "ms"
	}
	at := func(percent int) float64 { return percentile(a.samples, percent) / scale }
	return fmt.Sprintf("%.2f %s | %.2f–%.2f", at(50), unit, at(25), at(75))
}

// percentile is in nanoseconds.
func percentile(samples []time.Duration, percent int) float64 {
	return float64(slices.Sorted(slices.Values(samples))[(len(samples)-1)*percent/100])
}

func median(samples []time.Duration) float64 { return percentile(samples, 50) }

// targets holds the rows of the table that ends the output.
var targets []string

func noteTarget(work, baseline, cells, reach string, met bool) {
	if !met {
		reach += ", missed"
	}
	targets = append(targets, fmt.Sprintf("| %s | %s | %s | %s |\n", work, baseline, cells, reach))
}

// each times n runs of work, and returns the time for one.
func each(n int, work func()) time.Duration {
	start := time.Now()
	for range n {
		work()
	}
	return time.Since(start) / time.Duration(n)
}
