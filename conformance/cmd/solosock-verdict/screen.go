//go:build linux && (amd64 || arm64)

package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// show prints a line for each row, and then the first story of each that did not hold.
func (v verdict) show(w io.Writer, opts options) {
	width := 0
	for _, r := range v.rows {
		width = max(width, len(r.title))
	}
	for _, r := range v.rows {
		say(w, "%s", strings.TrimSpace(fmt.Sprintf("%-*s  %v %s", width, r.title, r.worst().mark, r.extent)))
	}

	var told []string
	for _, r := range v.rows {
		o := r.worst()
		if o.mark <= held || slices.Contains(told, o.name) {
			continue
		}
		told = append(told, o.name)
		v.tell(w, o, opts)
	}

	say(w, "\n\"held\" means that no try broke it, which is not a proof.")
	for _, limit := range v.limits {
		say(w, "%s", limit)
	}
}

// tell prints one story, under every row that has it first, since a trial can break several guarantees.
func (v verdict) tell(w io.Writer, story outcome, opts options) {
	say(w, "")
	var findings []string
	checks := []string{story.check()}
	for _, r := range v.rows {
		if first := r.worst(); first.mark > held && first.name == story.name {
			say(w, "%s", r.title)
			findings = append(findings, first.seen)
			for _, o := range r.outcomes {
				if o.mark == broken && !slices.Contains(checks, o.check()) {
					checks = append(checks, o.check())
				}
			}
		}
	}
	for _, step := range story.steps {
		say(w, "   - %s", step)
	}
	for _, seen := range slices.Compact(findings) {
		say(w, "   => %s", strings.ReplaceAll(clip(seen), "\n", "\n      "))
	}
	say(w, "   repeat: %s", opts.repeat(story.name))
	if len(checks) > 1 {
		say(w, "   also broken by: %s", strings.Join(checks[1:], ", "))
	}
}

// check returns a trial's name without its number.
func (o outcome) check() string {
	name, _, _ := strings.Cut(o.name, ":")
	return name
}

// clip keeps a long finding from filling the screen. The JUnit report has all of it.
func clip(text string) string {
	const most = 10
	if lines := strings.Split(text, "\n"); len(lines) > most {
		return strings.Join(lines[:most], "\n") + "\n..."
	}
	return text
}
