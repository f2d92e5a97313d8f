//go:build linux && (amd64 || arm64)

package core

import (
	"fmt"
	"time"
)

// restart requires that a start succeeds within the time-out. It reports false if one did, but not at once.
func (t *trial) restart(hurry bool) (prompt bool) {
	last, prompt := t.insist(t.Command, hurry)
	if t.hasListened(last) {
		return prompt
	}
	fate := "was still waiting"
	if last.Ended() {
		fate = fmt.Sprint("exited with status ", last.Status())
	}
	last.Kill()
	t.broke(Recovers, "no start listened within %v; the last %s%s", t.Timeout, fate, &last.output)
	return true
}

// insist starts a daemon again and again, as a service manager would, until one listens or the
// time-out ends. One that waits is left to wait. In a hurry, the files age at the first setback.
func (t *trial) insist(command []string, hurry bool) (last *instance, prompt bool) {
	deadline := time.Now().Add(t.Timeout)
	if last = t.challenger(command); t.hasListened(last) {
		return last, true
	}
	if hurry {
		t.age()
	}
	t.tell("the daemon is started again whenever it exits")
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		t.awaitUntil(deadline, func() bool { return t.hasListened(last) || last.Ended() })
		if t.hasListened(last) || time.Until(deadline) < pause {
			return last, false
		}
		t.awaitUntil(time.Now().Add(pause), func() bool { return false })
		last = t.start(command)
	}
}
