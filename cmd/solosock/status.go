package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/solosock/solosock"
)

// A report is what status prints. Its JSON form is stable.
type report struct {
	Path       string `json:"path"`
	Socket     string `json:"socket"`
	Lock       string `json:"lock"`
	Owner      *owner `json:"owner"`
	Waiters    int    `json:"waiters"`
	WaiterPIDs []int  `json:"waiterPids"`
	Next       string `json:"next"`
}

type owner struct {
	PID      int       `json:"pid"`
	Host     string    `json:"host"`
	Since    time.Time `json:"since,omitzero"`
	Liveness string    `json:"liveness"`
}

func status(args []string) error {
	flags := flag.NewFlagSet("status", flag.ContinueOnError)
	asJSON := flags.Bool("json", false, "")
	path, err := parsePath(flags, args)
	if err != nil {
		return err
	}
	st, err := solosock.Inspect(path)
	if err != nil {
		return err
	}
	pids, err := solosock.WaiterPIDs(path)
	if err != nil {
		return err
	}
	pids = append([]int{}, pids...) // so that none is [] in JSON, not null
	r := report{Path: path, Socket: st.Socket.String(), Lock: st.Lock.String(), Waiters: len(pids), WaiterPIDs: pids, Next: advice(path, st)}
	if o := st.Owner; o != nil {
		r.Owner = &owner{PID: o.PID, Host: o.Host, Since: o.Since.UTC(), Liveness: o.Liveness.String()}
	}
	if *asJSON {
		return json.NewEncoder(os.Stdout).Encode(r)
	}
	_, err = fmt.Print(r)
	return err
}

func (r report) String() string {
	holder := "none recorded"
	if o := r.Owner; o != nil {
		holder = fmt.Sprint("pid ", o.PID)
		if o.Host != "" {
			holder += " on " + o.Host
		}
		holder += " (" + o.Liveness + ")"
		if !o.Since.IsZero() {
			holder += ", since " + o.Since.Format(time.RFC3339)
		}
	}
	waiters := fmt.Sprint(r.Waiters)
	if r.Waiters > 0 {
		waiters += " (pids in order: " + strings.Trim(fmt.Sprint(r.WaiterPIDs), "[]") + ")"
	}
	return fmt.Sprintf("path:     %s\nsocket:   %s\nlock:     %s\nowner:    %s\nwaiters:  %s\nnext:     %s\n",
		r.Path, r.Socket, r.Lock, holder, waiters, r.Next)
}

func advice(path string, st solosock.Status) string {
	live := st.Socket == solosock.SocketLive
	dir, _ := filepath.Split(path)
	_, dirErr := os.Stat(dir + ".")
	switch {
	case dirErr != nil:
		return fmt.Sprintf("Its directory cannot be used: %v. Mend that, or correct the path.", errors.Unwrap(dirErr))
	case st.Lock == solosock.LockHeld && st.Owner == nil:
		return "Some process holds the lock, perhaps a child of a killed one. Find it with: fuser " + path + ".lock"
	case st.Lock != solosock.LockHeld && solosock.Validate(path) != nil:
		return "The path is too long for a socket. Use a shorter one."
	case st.Socket == solosock.SocketNotSocket:
		return "Another kind of file is in the way. Move it yourself, or use another path."
	case st.Socket == solosock.SocketUnknown:
		return "The socket cannot be examined. Ask again as its owner."
	case live && st.Lock == solosock.LockHeld:
		return "It is in use. To replace the daemon, stop it first."
	case live && st.Lock == solosock.LockFree:
		return "It is bound without the lock: by a service manager, another program, or a daemon whose lock file was deleted. Leave it, or stop that process."
	case live:
		return "It is in use. To replace the process that has it bound, stop that first."
	case st.Lock == solosock.LockHeld:
		return "The holder is starting or stopping, or its socket was deleted. If this lasts, restart it; do not delete the lock file."
	case st.Lock == solosock.LockUnknown:
		return "Nothing is served, and the lock cannot be seen from here. Starting the daemon is safe: it is refused if the lock is held."
	case st.Socket == solosock.SocketStale:
		return "The last owner left its socket behind. Start the daemon, which clears it, or run solosock clean."
	}
	return "The path is free. Start the daemon."
}
