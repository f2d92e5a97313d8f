package main

import (
	"encoding/json"
	"flag"
	"fmt"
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
	Displaced  bool   `json:"displaced"`
	Waiters    int    `json:"waiters"`
	WaiterPIDs []int  `json:"waiterPids"`
	Heir       *int   `json:"heir"`
	Next       string `json:"next"`
}

type owner struct {
	PID      int       `json:"pid"`
	Host     string    `json:"host"`
	Since    time.Time `json:"since,omitzero"`
	Liveness string    `json:"liveness"`
	Version  string    `json:"version,omitempty"`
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
	r := report{Path: path, Socket: st.Socket.String(), Lock: st.Lock.String(), Waiters: len(pids), WaiterPIDs: pids}
	r.Displaced = isDisplaced(path, st)
	r.Next = advise(path, st, r.Displaced)
	if o := st.Owner; o != nil {
		r.Owner = &owner{PID: o.PID, Host: o.Host, Since: o.Since.UTC(), Liveness: o.Liveness.String(), Version: o.Version}
	}
	if st.Heir != 0 {
		r.Heir = &st.Heir
	}
	if *asJSON {
		return json.NewEncoder(stdout).Encode(r)
	}
	return printLines(r.lines()...)
}

// isDisplaced reports whether the socket at path is known to have displaced the holder's.
func isDisplaced(path string, st solosock.Status) bool {
	return st.Lock == solosock.LockHeld && st.Owner != nil && st.Owner.Liveness == solosock.LivenessAlive &&
		(st.Socket == solosock.SocketLive || st.Socket == solosock.SocketUnknown) && lostSocket(st.Owner.PID, path)
}

func (r report) lines() []string {
	socket := r.Socket
	if r.Displaced {
		socket += " (not the holder's)"
	}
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
	lines := []string{
		"path:     " + r.Path,
		"socket:   " + socket,
		"lock:     " + r.Lock,
		"owner:    " + holder,
	}
	if r.Owner != nil && r.Owner.Version != "" {
		lines = append(lines, "version:  "+r.Owner.Version)
	}
	lines = append(lines, "waiters:  "+waiters)
	if r.Heir != nil {
		lines = append(lines, fmt.Sprint("heir:     pid ", *r.Heir))
	}
	return append(lines, "next:     "+r.Next)
}
