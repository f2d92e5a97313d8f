//go:build linux && (amd64 || arm64)

package replay

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/solosock/solosock/conformance/replay/internal/graph"
	"github.com/solosock/solosock/conformance/replay/internal/stage"
)

// A trace is a run of the listener model. Its first state comes before any move.
type trace struct {
	name   string
	states []state
	walk   graph.Walk // the same moves as steps of the model's graph, for a trace of the tour
}

// The types below mirror those of spec/world.qnt, less what a process only remembers.

type state struct {
	last  move
	world world
}

type move struct{ Who, Name, Result string }

type world struct {
	Path      pathState
	LockFile  bool
	Instances []instanceState
}

type pathState struct{ Kind, Group, Mode, Foreign string }

type instanceState struct {
	Pc     struct{ Tag string } // its next call
	LockFd string
	Locked bool
	Socket string
	AtPath bool
}

// names are the model's instances, in the order of world.Instances.
const names = "ABC"

// instance returns the number of the instance that moves, or -1 for an outsider.
func (m move) instance() int {
	if len(m.Who) != 1 {
		return -1
	}
	return strings.Index(names, m.Who)
}

// calls gives the step for each of the model's names for a system call. The
// model's Pc is the same name with a capital.
var calls = []struct {
	name string
	step stage.Step
}{
	{"openLock", stage.OpenLock}, {"flock", stage.Flock}, {"checkLock", stage.CheckLock},
	{"lstat", stage.Lstat}, {"datagram", stage.ProbeDatagram}, {"stream", stage.ProbeStream}, {"unlink", stage.UnlinkStale},
	{"bind", stage.Bind}, {"checkBound", stage.CheckBound}, {"chown", stage.Chown}, {"chmod", stage.Chmod}, {"listen", stage.Listen},
	{"findHeir", stage.FindHeir}, {"checkSocket", stage.CheckSocket}, {"unlinkOwn", stage.UnlinkOwn}, {"closeSocket", stage.CloseSocket},
	{"unlock", stage.Unlock}, {"closeLock", stage.CloseLock},
}

func stepOf(name string) (stage.Step, bool) {
	for _, c := range calls {
		if c.name == name {
			return c.step, true
		}
	}
	return "", false
}

func pcOf(step stage.Step) string {
	for _, c := range calls {
		if c.step == step {
			return strings.ToUpper(c.name[:1]) + c.name[1:]
		}
	}
	return string(step)
}

// readTraces returns the traces in the files that match the pattern.
func readTraces(dir, pattern string) (traces []trace, err error) {
	files, _ := filepath.Glob(filepath.Join(dir, pattern+".itf.json"))
	if len(files) == 0 {
		return nil, fmt.Errorf("no trace %s.itf.json in %q", pattern, dir)
	}
	for _, file := range files {
		tr, err := readTrace(file)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", file, err)
		}
		traces = append(traces, tr)
	}
	return traces, nil
}

// readTrace reads the Informal Trace Format.
func readTrace(file string) (trace, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return trace{}, err
	}
	var itf struct{ States []map[string]json.RawMessage }
	if err := json.Unmarshal(data, &itf); err != nil {
		return trace{}, err
	}
	if len(itf.States) < 2 {
		return trace{}, errors.New("it has no moves")
	}
	tr := trace{name: strings.TrimSuffix(filepath.Base(file), ".itf.json")}
	for _, variables := range itf.States {
		var s state
		if err := errors.Join(decode(variables, "last", &s.last), decode(variables, "state", &s.world)); err != nil {
			return trace{}, err
		}
		tr.states = append(tr.states, s)
	}
	return tr, nil
}

// decode finds a variable under whatever modules qualify its name.
func decode(variables map[string]json.RawMessage, name string, into any) error {
	for qualified, value := range variables {
		if strings.HasSuffix(qualified, "::"+name) {
			return json.Unmarshal(value, into)
		}
	}
	return fmt.Errorf("it has no variable %q", name)
}
