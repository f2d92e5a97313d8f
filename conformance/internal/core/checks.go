//go:build linux && (amd64 || arm64)

package core

import (
	"fmt"
	"time"
)

// A check's run makes the trial whose number is t.N, or ends the series through t.need.
type check struct {
	name  string
	tests []Guarantee
	run   func(t *trial)
}

var exclusion = []Guarantee{OneHolder, SparesSockets}

// checks are in the order in which a verdict prefers to tell of them: the simplest story first.
var checks = []check{
	{"second", []Guarantee{OneHolder, SparesSockets, OwnerKeeps}, func(t *trial) { t.second(t.Command, t.Command) }},
	{"race-start", exclusion, func(t *trial) { t.raceStart(t.Command, t.Command) }},
	{"stopped", []Guarantee{OneHolder, SparesSockets, OwnerKeeps}, func(t *trial) { t.stopped(t.Command, t.Command) }},
	{"race-close", exclusion, (*trial).raceClose},
	{"race-restart", exclusion, (*trial).raceRestart},
	{"stampede", exclusion, (*trial).stampede},
	{"foreign", []Guarantee{SparesSockets}, (*trial).foreign},
	{"foreign-close", []Guarantee{SparesSockets}, (*trial).foreignAtClose},
	{"crash", []Guarantee{Recovers}, (*trial).crashServing},
	{"crash-start", []Guarantee{Recovers}, (*trial).crashStarting},
	{"crash-close", []Guarantee{Recovers}, (*trial).crashClosing},
	{"file", []Guarantee{SparesFiles}, (*trial).file},
	{"file-close", []Guarantee{SparesFiles}, (*trial).fileAtClose},
	{"early-client", []Guarantee{FinalAccess}, (*trial).earlyClient},
}

// mixedChecks put the daemon and its rival in each role.
var mixedChecks = []check{
	{"yours-second", []Guarantee{Mixed}, func(t *trial) { t.second(t.Rival, t.Command) }},
	{"ours-second", []Guarantee{Mixed}, func(t *trial) { t.second(t.Command, t.Rival) }},
	{"yours-held", []Guarantee{Mixed}, func(t *trial) { t.raceStart(t.Command, t.Rival) }},
	{"ours-held", []Guarantee{Mixed}, func(t *trial) { t.raceStart(t.Rival, t.Command) }},
	{"yours-stopped", []Guarantee{Mixed}, func(t *trial) { t.stopped(t.Command, t.Rival) }},
	{"ours-stopped", []Guarantee{Mixed}, func(t *trial) { t.stopped(t.Rival, t.Command) }},
}

// second: A listens; B starts.
func (t *trial) second(first, second []string) {
	t.need(t.N == 1)
	a := t.owner(first)
	t.finish(a)
	t.challenger(second)
	t.keeps(a)
}

// stopped: A listens, and is stopped for a long time; B starts.
func (t *trial) stopped(first, second []string) {
	// A daemon that old files do not convince may keep a time inside them, and then only waiting will tell.
	t.need(t.N <= 2 || t.N == 3 && !t.restarts)
	a := t.owner(first)
	t.finish(a)
	t.stop(a)
	if t.N == 2 {
		t.fillQueue()
	}
	t.age()
	if t.N == 3 {
		t.insist(second, false)
	} else {
		t.challenger(second)
	}
	t.keeps(a)
}

// afterCrash leaves stale files, on which a start takes the most steps and the most risks.
func (t *trial) afterCrash(command []string) {
	if t.restarts {
		a := t.owner(command)
		a.Kill()
		t.age()
		t.Steps = []string{a.name + " is killed, and the files that it leaves are dated back a year"}
	}
}

// raceStart: B is held at a step of its start; C starts; B goes on.
func (t *trial) raceStart(held, free []string) {
	t.afterCrash(held)
	b := t.heldStarting(held)
	t.release(b, t.challenger(free))
	t.judge()
}

// raceClose: A is held at a step of its close; B starts; A goes on.
func (t *trial) raceClose() {
	a := t.heldClosing(t.Command)
	t.release(a, t.challenger(t.Command))
	t.judge()
}

// raceRestart: A listens; B is held at a step of its start; A closes; C starts; B goes on.
// It finds a lock file that is removed at close, which leaves B and C with a lock each.
func (t *trial) raceRestart() {
	t.need(t.closes)
	a := t.owner(t.Command)
	t.finish(a)
	b := t.heldStarting(t.Command)
	if !a.Ended() {
		t.close(a)
	}
	t.release(b, t.challenger(t.Command))
	t.judge()
}

// rounds is how many trials are left to chance: more where none can be staged.
func (t *trial) rounds(beside, alone int) int {
	if t.trapped {
		return beside
	}
	return alone
}

// stampede leaves the order to the scheduler, which may find one that needs two holds.
func (t *trial) stampede() {
	t.need(t.N <= t.rounds(2, 40))
	t.afterCrash(t.Command)
	herd := []*instance{t.start(t.Command), t.start(t.Command), t.start(t.Command), t.start(t.Command)}
	t.tell("%s to %s start at once", herd[0].name, herd[3].name)
	for _, in := range herd {
		t.settle(in)
	}
	t.judge()
}

func (t *trial) foreign() {
	t.squat(nth(t, squatters))
	t.challenger(t.Command)
	t.judge()
}

func (t *trial) foreignAtClose() {
	t.closeAfter(func() { t.squat(squatters[0]) })
	t.judge()
}

func (t *trial) file() {
	survives := t.obstruct(nth(t, obstacles))
	t.challenger(t.Command)
	survives()
}

func (t *trial) fileAtClose() {
	var survives func()
	t.closeAfter(func() { survives = t.obstruct(obstacles[0]) })
	survives()
}

// closeAfter has an owner close once its socket has been replaced.
func (t *trial) closeAfter(replace func()) {
	t.need(t.N == 1 && t.closes)
	a := t.owner(t.Command)
	t.finish(a)
	replace()
	t.close(a)
}

// earlyClient connects before each step of a start, and compares what the first client found with what stays.
func (t *trial) earlyClient() {
	t.need(t.N <= t.rounds(1, 10))
	t.Staged = t.trapped
	a := t.owner(t.Command)
	t.finish(a)
	if s := t.atPath(); s.server == a && s.early != s.access() {
		t.tell("a client connects while the socket has %v", s.early)
		t.broke(FinalAccess, "only then did the socket get %v", s.access())
	}
}

// crashServing is the one crash after which real time passes, so that the verdict can say how much it takes.
func (t *trial) crashServing() {
	t.need(t.N == 1)
	t.crash(t.owner(t.Command))
	began := time.Now()
	if prompt := t.restart(false); !prompt {
		t.Note = fmt.Sprintf("a restart had to wait %.0f s", time.Since(began).Seconds())
	}
}

func (t *trial) crashStarting() {
	t.afterCrash(t.Command)
	t.crash(t.heldStarting(t.Command))
	t.restart(true)
}

func (t *trial) crashClosing() {
	t.crash(t.heldClosing(t.Command))
	t.restart(true)
}
