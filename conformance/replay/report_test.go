//go:build linux && (amd64 || arm64)

package replay

import (
	"fmt"
	"maps"
	"slices"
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

// A coverage counts what was played, by row and then by language.
type coverage map[string]map[string]int

// outside is the column for moves that no instance makes.
const outside = "others"

func (cov coverage) add(tr trace, c cast) {
	for _, s := range tr.states[1:] {
		i := s.last.instance()
		if i < 0 {
			cov.count(s.last.Name, outside)
			continue
		}
		cov.count(s.last.Name, c[i])
		if s.last.Result != "ok" {
			cov.count(s.last.String(), c[i])
		}
		// A reply is compared when the instance comes to rest, not when the model decides it.
		if pc := s.world.Instances[i].Pc.Tag; (pc == "Idle" || pc == "Serving") && s.last.Name != "crash" {
			r := s.reports[s.last.Who]
			cov.count("reply: "+r.Outcome, c[i])
			if pc == "Serving" && r.ReplacedStale {
				cov.count("reply: replaced stale", c[i])
			}
		}
	}
}

func (cov coverage) count(row, column string) {
	if cov[row] == nil {
		cov[row] = map[string]int{}
	}
	cov[row][column]++
}

// rows lists every action and reply, each followed by those of its results that were played.
func (cov coverage) rows() (rows []string) {
	actions := []string{}
	for _, c := range calls {
		actions = append(actions, c.name)
	}
	for _, action := range append(actions, "crash") {
		rows = append(rows, action)
		for _, row := range slices.Sorted(maps.Keys(cov)) {
			if strings.HasPrefix(row, action+": ") {
				rows = append(rows, row)
			}
		}
	}
	for _, reply := range []string{"serving", "replaced stale", "closed", "locked", "live", "not-socket", "io"} {
		rows = append(rows, "reply: "+reply)
	}
	return append(rows, slices.Sorted(maps.Keys(outsiders))...)
}

func columnsOf(row string) []string {
	if outsiders[row] != nil {
		return []string{outside}
	}
	return languages
}

func (cov coverage) holes() (holes []string) {
	for _, row := range cov.rows() {
		for _, column := range columnsOf(row) {
			if cov[row][column] == 0 {
				holes = append(holes, fmt.Sprintf("%s (%s)", row, column))
			}
		}
	}
	return holes
}

func (cov coverage) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	columns := append(slices.Clone(languages), outside)
	fmt.Fprintf(table, "\t%s\n", strings.Join(columns, "\t"))
	for _, row := range cov.rows() {
		fmt.Fprint(table, row)
		for _, column := range columns {
			fmt.Fprint(table, "\t")
			if slices.Contains(columnsOf(row), column) {
				fmt.Fprint(table, cov[row][column])
			}
		}
		fmt.Fprintln(table)
	}
	_ = table.Flush() // a Builder takes everything
	return text.String()
}
