package family

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// below returns the descendants of pid, parents first.
func below(pid int) (pids []int) {
	for _, thread := range threads(pid) {
		list, _ := os.ReadFile(thread + "/children")
		for field := range strings.FieldsSeq(string(list)) {
			if child, err := strconv.Atoi(field); err == nil {
				pids = append(append(pids, child), below(child)...)
			}
		}
	}
	return pids
}

// signalBelow signals parents first, so that a wrapper cannot tidy up after a killed child.
func signalBelow(pid int, sig unix.Signal) {
	for _, member := range below(pid) {
		_ = unix.Kill(member, sig) // it may have ended
	}
}

// threads returns the directories of a process's threads.
func threads(pid int) (dirs []string) {
	task := fmt.Sprintf("/proc/%d/task/", pid)
	entries, _ := os.ReadDir(task)
	for _, e := range entries {
		dirs = append(dirs, task+e.Name())
	}
	return dirs
}

// stat returns the state and the parent of a process or thread. One that is gone is a zombie with no parent.
func stat(dir string) (state rune, parent int) {
	line, _ := os.ReadFile(dir + "/stat")
	afterName := line[bytes.LastIndexByte(line, ')')+1:]
	if _, err := fmt.Sscanf(string(afterName), " %c %d", &state, &parent); err != nil {
		return 'Z', 0
	}
	return state, parent
}
