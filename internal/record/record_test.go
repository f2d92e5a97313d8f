package record

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/solosock/solosock/internal/testenv"
	"github.com/solosock/solosock/spec"
)

func TestRecordCutAtTheLimitIsNotMisread(t *testing.T) {
	text := "solosock 1" + strings.Repeat("\n", Max-len("solosock 1pid=12")) + "pid=1234\n"
	if r, ok := Parse([]byte(text[:Max])); ok {
		t.Errorf("read pid %d", r.PID)
	}
}

func TestOnlyLinuxComparesHosts(t *testing.T) {
	linux, mac := Reader{Linux: true, Host: "a", PIDNamespace: 7}, Reader{Host: "a"}
	for _, c := range []struct {
		record Record
		reader Reader
		local  bool
	}{
		{Record{Host: "a", PIDNamespace: 7}, linux, true},
		{Record{Host: "b", PIDNamespace: 7}, linux, false},
		{Record{Host: "a", PIDNamespace: 8}, linux, false},
		{Record{Host: "a"}, linux, false},
		{Record{Host: "a"}, Reader{Linux: true, Host: "a"}, false}, // no /proc
		{Record{Host: "a"}, mac, true},
		{Record{Host: "b"}, mac, true},
		{Record{}, mac, true},
		{Record{Host: "a", PIDNamespace: 7}, mac, false}, // a Linux guest wrote it
	} {
		if got := c.record.IsLocal(c.reader); got != c.local {
			t.Errorf("%#v is local to %+v: got %t", c.record, c.reader, got)
		}
	}
}

func TestFirstLine(t *testing.T) {
	for want, texts := range map[bool][]string{
		true:  {Released, "solosock 2\nnew", "solosock 123456789\r\n"},
		false: {"solosock notes\n", "solosock 1", "solosock \n", "solosock 1 \n", "solosock +1\n", "solosock 1\r\r\n", "solosock 1234567890\n", "\nsolosock 1\n", "1\n"},
	} {
		for _, text := range texts {
			if got := HasFirstLine([]byte(text[:min(len(text), MaxFirstLine)])); got != want {
				t.Errorf("%q: got %t", text, got)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	var vectors []struct{ Text string }
	testenv.Must(f, json.Unmarshal(spec.Records, &vectors))
	for _, v := range vectors {
		f.Add([]byte(v.Text))
	}
	f.Add([]byte("solosock 1\npid=7\nhost=\xff\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, ok := Parse(data)
		if !ok {
			return
		}
		if r.PID < 1 || int64(r.PID) >= 1<<31 || r.Since < 0 {
			t.Fatalf("accepted %#v", r)
		}
		if text := r.String(); len(text) < Max {
			if again, _ := Parse([]byte(text)); again != r {
				t.Fatalf("%#v came back as %#v", r, again)
			}
		}
	})
}
