package peer

import (
	"encoding/json"
	"time"
)

// A Request is a line sent to a peer. Its optional fields are pointers because an
// empty path, an empty group and mode 0 are all worth sending.
type Request struct {
	Op        string  `json:"op"`
	Path      *string `json:"path,omitempty"`
	Name      string  `json:"name,omitempty"`
	Mode      *uint32 `json:"mode,omitempty"`
	Group     *string `json:"group,omitempty"`
	TimeoutMs *int64  `json:"timeoutMs,omitempty"`

	Version     string `json:"version,omitempty"`
	Replace     bool   `json:"replace,omitempty"`
	KillAfterMs *int64 `json:"killAfterMs,omitempty"`

	App    *string  `json:"app,omitempty"`
	Daemon []string `json:"daemon,omitempty"`
	Dir    string   `json:"dir,omitempty"`
	Below  string   `json:"below,omitempty"`
}

// Open asks for a listener that greets its clients with name.
func Open(path, name string) Request { return Request{Op: "open", Path: &path, Name: name} }

// Close closes the latest listener.
func Close() Request { return Request{Op: "close"} }

// Drain drains the latest listener.
func Drain() Request { return Request{Op: "drain"} }

// Lock asks for the lock alone.
func Lock(path string) Request { return Request{Op: "lock", Path: &path} }

// Listen asks for a listener under the latest lock.
func Listen(name string) Request { return Request{Op: "listen", Name: name} }

// ClearStale clears a stale socket under the latest lock.
func ClearStale() Request { return Request{Op: "clear-stale"} }

// Unlock closes the latest lock.
func Unlock() Request { return Request{Op: "unlock"} }

// Inspect asks what is at path.
func Inspect(path string) Request { return Request{Op: "inspect", Path: &path} }

// Wait is Open for a standby.
func Wait(path, name string) Request { return Request{Op: "wait", Path: &path, Name: name} }

// WaitLock is Lock for a standby.
func WaitLock(path string) Request { return Request{Op: "wait-lock", Path: &path} }

// TakeOver is WaitLock for an heir.
func TakeOver(path string) Request { return Request{Op: "take-over", Path: &path} }

// Stop stops the holder of path.
func Stop(path string) Request { return Request{Op: "stop", Path: &path} }

// Guard guards the latest listener.
func Guard() Request { return Request{Op: "guard"} }

// GuardFailure asks for the latest failed check of the latest guard, once there is one.
func GuardFailure() Request { return Request{Op: "guard-failure"} }

// RuntimePath asks for the runtime path of an application.
func RuntimePath(app string) Request { return Request{Op: "runtime-path", App: &app} }

// Chdir changes the peer's working directory.
func Chdir(path string) Request { return Request{Op: "chdir", Path: &path} }

// WithMode returns r with a mode.
func (r Request) WithMode(mode uint32) Request {
	r.Mode = &mode
	return r
}

// WithGroup returns r with a group.
func (r Request) WithGroup(group string) Request {
	r.Group = &group
	return r
}

// WithTimeout returns r with a budget for waiting.
func (r Request) WithTimeout(d time.Duration) Request {
	ms := d.Milliseconds()
	r.TimeoutMs = &ms
	return r
}

// WithVersion returns r with a version.
func (r Request) WithVersion(version string) Request {
	r.Version = version
	return r
}

// WithReplace returns r as a replacement for the holder.
func (r Request) WithReplace() Request {
	r.Replace = true
	return r
}

// WithKillAfter returns r with a grace period, after which the holder is killed.
func (r Request) WithKillAfter(d time.Duration) Request {
	ms := d.Milliseconds()
	r.KillAfterMs = &ms
	return r
}

func (r Request) String() string { return line(r) }

// A Reply is a line from a peer.
type Reply struct {
	Op string `json:"op"`
	OK bool   `json:"ok"`

	Code    string `json:"code,omitempty"`
	Message string `json:"message,omitempty"`
	Owner   *Owner `json:"owner,omitempty"`

	Claims        []Claim `json:"claims,omitempty"`
	PID           int     `json:"pid,omitempty"`
	ReplacedStale bool    `json:"replacedStale"`
	Inherited     bool    `json:"inherited"`
	Removed       bool    `json:"removed"`
	Socket        string  `json:"socket,omitempty"`
	Lock          string  `json:"lock,omitempty"`
	Waiters       int     `json:"waiters"`
	Heir          int     `json:"heir"`

	Path     string `json:"path,omitempty"`
	Greeting string `json:"greeting,omitempty"`
	Outcome  string `json:"outcome,omitempty"`
}

func (r Reply) String() string { return line(r) }

// An Owner is the process that a refusal or an inspection names.
type Owner struct {
	PID      int    `json:"pid"`
	Host     string `json:"host"`
	Since    int64  `json:"since"`
	Version  string `json:"version,omitempty"`
	Liveness string `json:"liveness"`
}

func line(message any) string {
	text, _ := json.Marshal(message) // it holds only strings, numbers and booleans
	return string(text)
}
