package solosock

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"unicode"
)

type recordVector struct {
	Name, Text string
	Owner      *struct {
		PID   int
		Host  string
		Since int64
	}
}

func recordVectors(t testing.TB) []recordVector {
	data, err := os.ReadFile("spec/records.json")
	must(t, err)
	var vectors []recordVector
	must(t, json.Unmarshal(data, &vectors))
	return vectors
}

func TestRecordVectors(t *testing.T) {
	for _, v := range recordVectors(t) {
		r, ok := parseRecord([]byte(v.Text))
		if ok != (v.Owner != nil) || ok && (r.pid != v.Owner.PID || r.owner().Host != v.Owner.Host || r.since != v.Owner.Since) {
			t.Errorf("%s: got %#v, want %+v", v.Name, r, v.Owner)
		}
	}
}

func TestRecordCutAtTheLimitIsNotMisread(t *testing.T) {
	text := "solosock 1" + strings.Repeat("\n", maxRecord-len("solosock 1pid=12")) + "pid=1234\n"
	if r, ok := parseRecord([]byte(text[:maxRecord])); ok {
		t.Errorf("read pid %d", r.pid)
	}
}

func TestLivenessIsKnownOnlyForLocalOwners(t *testing.T) {
	exited := spawn(t, "idle", "")
	exited.kill()
	self, host, ns := os.Getpid(), hostname(), pidNamespace()
	for r, want := range map[record]Liveness{
		{pid: self, host: host, pidns: ns}:                             LivenessAlive,
		{pid: spawn(t, "idle", "").Process.Pid, host: host, pidns: ns}: LivenessAlive,
		{pid: exited.Process.Pid, host: host, pidns: ns}:               LivenessDead,
		{pid: self, host: host + "2", pidns: ns}:                       LivenessUnknown,
		{pid: self, host: host, pidns: ns + 1}:                         LivenessUnknown,
		{pid: self, pidns: ns}:                                         LivenessUnknown,
	} {
		if got := r.owner().Liveness; got != want {
			t.Errorf("%#v is %s, want %s", r, got, want)
		}
	}
}

func FuzzParseRecord(f *testing.F) {
	for _, v := range recordVectors(f) {
		f.Add([]byte(v.Text))
	}
	f.Add([]byte("solosock 1\npid=7\nhost=\xff\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, ok := parseRecord(data)
		if !ok {
			return
		}
		if r.pid < 1 || int64(r.pid) >= 1<<31 || r.since < 0 {
			t.Fatalf("accepted %#v", r)
		}
		if shown := r.owner().describe(); strings.ContainsFunc(shown, unicode.IsControl) {
			t.Fatalf("would show %q", shown)
		}
		if text := r.String(); len(text) < maxRecord {
			if again, _ := parseRecord([]byte(text)); again != r {
				t.Fatalf("%#v came back as %#v", r, again)
			}
		}
	})
}
