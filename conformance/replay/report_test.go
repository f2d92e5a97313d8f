//go:build linux && (amd64 || arm64)

package replay

import (
	"fmt"
	"strings"
	"text/tabwriter"
)

// A divergence is the first move of a trace after which reality and the model differ.
type divergence struct {
	trace trace
	cast  cast
	move  int
	cause error
}

// Error gives each instance a column, and shows the model's files whenever they change.
func (d *divergence) Error() string {
	var text strings.Builder
	fmt.Fprintf(&text, "trace %s of seed %d diverges at move %d\n\n", d.trace.name, *seed, d.move)
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\tA (%s)\tB (%s)\tC (%s)\tothers\t| path\tlock\n", d.cast[0], d.cast[1], d.cast[2])
	var path, lock string
	for n, s := range d.trace.states[:d.move+1] {
		var columns [len(names) + 1]string
		i := s.last.instance()
		if i < 0 {
			i = len(names)
		}
		columns[i] = s.last.String()
		fmt.Fprintf(table, "%d\t%s\t| %s\t%s\n", n, strings.Join(columns[:], "\t"), news(&path, s.world.path()), news(&lock, s.world.lock()))
	}
	_ = table.Flush() // a Builder takes everything
	return text.String() + "\n" + d.cause.Error()
}

// news returns now if it differs from *shown.
func news(shown *string, now string) string {
	if *shown == now {
		return ""
	}
	*shown = now
	return now
}

func (m move) String() string {
	if m.Result == "ok" {
		return m.Name
	}
	return m.Name + ": " + m.Result
}

func (w world) path() string {
	if w.Path.Kind != "socket" {
		return w.Path.Kind
	}
	whose := "stale"
	if w.Path.Foreign != "none" {
		whose = "foreign, " + w.Path.Foreign
	}
	for i, x := range w.Instances {
		if x.AtPath {
			whose = fmt.Sprintf("%c's, %s", names[i], x.Socket)
		}
	}
	return fmt.Sprintf("%s, %s, %s group", whose, w.Path.Mode, w.Path.Group)
}

func (w world) lock() string {
	current, deleted := "absent", ""
	if w.LockFile {
		current = "free"
	}
	for i, x := range w.Instances {
		if x.Locked && x.LockFd == "current" {
			current = fmt.Sprintf("%c holds it", names[i])
		} else if x.Locked {
			deleted = fmt.Sprintf("; %c holds a deleted one", names[i])
		}
	}
	return current + deleted
}
