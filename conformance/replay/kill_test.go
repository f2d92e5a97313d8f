//go:build linux && (amd64 || arm64)

package replay

import (
	"fmt"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
	"github.com/solosock/solosock/conformance/replay/internal/stage"
)

// A route is one way through open or close. The sweeps rehearse it to learn which
// calls a language makes on it, then run it again for each of them.
type route struct {
	name string
	// begin sets the scene and pauses a before the first call to sweep. It returns how
	// the request ends if nothing goes wrong.
	begin func(a actor) outcome
	// steps is the order that the protocol prescribes.
	steps []stage.Step
	// leave, if set, takes away whoever else has the path.
	leave func(a actor)
}

var (
	locking   = []stage.Step{stage.OpenLock, stage.Flock, stage.CheckLock, stage.Record}
	unlocking = []stage.Step{stage.Release, stage.Unlock, stage.CloseLock}
	unbinding = []stage.Step{stage.FindHeir, stage.CheckSocket, stage.UnlinkOwn, stage.CloseSocket}
)

var routes = []route{
	{
		name: "first start",
		begin: func(a actor) outcome {
			a.begin(peer.Open(a.path, "A"))
			return outcome{}
		},
		steps: slices.Concat(locking, []stage.Step{stage.Lstat, stage.Create, stage.Bind, stage.CheckBound, stage.Listen}),
	},
	{
		name: "takeover",
		begin: func(a actor) outcome {
			a.leaveStale()
			a.begin(openShared(a.path, "A"))
			return outcome{}
		},
		steps: slices.Concat(locking, []stage.Step{
			stage.Lstat, stage.ProbeDatagram, stage.ProbeStream, stage.UnlinkStale,
			stage.Create, stage.Bind, stage.CheckBound, stage.Chown, stage.Chmod, stage.Listen,
		}),
	},
	{
		name: "old kernel",
		begin: func(a actor) outcome {
			a.begin(openShared(a.path, "A"))
			a.pauseAt(stage.Chmod)
			a.fail(unix.ENOSYS)
			return outcome{}
		},
		steps: []stage.Step{stage.Chmod, stage.Listen},
	},
	{
		name: "close",
		begin: func(a actor) outcome {
			a.do(peer.Open(a.path, "A"))
			a.begin(peer.Close())
			return outcome{}
		},
		steps: slices.Concat(unbinding, unlocking),
	},
	{
		name: "refused as live",
		begin: func(a actor) outcome {
			a.listenForeign()
			a.begin(peer.Open(a.path, "A"))
			a.pauseAt(stage.ProbeDatagram)
			a.proceed()
			return live(a.path)
		},
		steps: slices.Concat([]stage.Step{stage.ProbeDatagram}, unlocking),
		leave: func(a actor) { check(a.T, unix.Unlink(a.path)) },
	},
	{
		name: "refused as locked",
		begin: func(a actor) outcome {
			a.holdLock()
			a.begin(peer.Open(a.path, "A"))
			a.pauseAt(stage.Flock)
			a.proceed()
			return locked(a.path, 0)
		},
		steps: []stage.Step{stage.Explain, stage.CloseLock},
		leave: func(a actor) { check(a.T, unix.Flock(a.lock, unix.LOCK_UN)) },
	},
}

// rehearse returns the calls that a language makes on r, and checks their order.
func (r route) rehearse(t *testing.T, tr *troupe, language string) (calls []*stage.Call) {
	ok := t.Run(r.name+"/order", func(t *testing.T) {
		a := tr.scene(t).enter(language)
		want := r.begin(a)
		first := len(a.Calls) - 1
		a.finish(want)
		calls = a.Calls[first:]
		var steps []stage.Step
		for _, c := range calls {
			steps = append(steps, c.Step)
		}
		if steps = slices.Compact(steps); !slices.Equal(steps, r.steps) {
			t.Fatalf("the steps were\n     %q\nwant %q", steps, r.steps)
		}
		a.closeIfServing()
	})
	if !ok {
		return nil
	}
	return calls
}

// reach pauses a before calls[i].
func (r route) reach(a actor, calls []*stage.Call, i int) outcome {
	want := r.begin(a)
	for range i {
		a.proceed()
	}
	if fmt.Sprint(a.At) != calls[i].String() {
		a.Fatalf("call %d is %v, and was %v in rehearsal", i, a.At, calls[i])
	}
	return want
}

// recover checks that the path is fit for a successor. Their languages take turns.
func (r route) recover(a actor, turn int) {
	if r.leave != nil {
		r.leave(a)
	}
	a.startsAfresh(languages[turn%len(languages)])
}

func (a actor) closeIfServing() {
	if a.Reply.Op == "open" && a.Reply.OK {
		a.do(peer.Close())
	}
}

func TestKillBeforeEveryCall(t *testing.T) {
	eachLanguage(t, func(t *testing.T, tr *troupe, language string) {
		kills := 0
		for _, r := range routes {
			calls := r.rehearse(t, tr, language)
			for i, c := range calls {
				t.Run(fmt.Sprintf("%s/%d %s", r.name, i, c), func(t *testing.T) {
					a := tr.scene(t).enter(language)
					r.reach(a, calls, i)
					check(t, a.Kill())
					r.recover(a, i)
					kills++
				})
			}
		}
		figure(t, "%s: the next start succeeded after %d kills", language, kills)
	})
}
