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
		say(w, "")
		var findings []string
		for _, other := range v.rows { // one trial can break several guarantees
			if same := other.worst(); same.mark > held && same.name == o.name {
				say(w, "%s", other.title)
				findings = append(findings, same.seen)
			}
		}
		for _, step := range o.steps {
			say(w, "   - %s", step)
		}
		for _, seen := range slices.Compact(findings) {
			say(w, "   => %s", strings.ReplaceAll(clip(seen), "\n", "\n      "))
		}
		say(w, "   repeat: %s", opts.repeat(o.name))
	}

	say(w, "\n\"held\" means that no try broke it, which is not a proof.")
	for _, limit := range v.limits {
		say(w, "%s", limit)
	}
}

// clip keeps a long finding from filling the screen. The JUnit report has all of it.
func clip(text string) string {
	const most = 10
	if lines := strings.Split(text, "\n"); len(lines) > most {
		return strings.Join(lines[:most], "\n") + "\n..."
	}
	return text
}
