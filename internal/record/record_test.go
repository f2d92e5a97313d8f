package record

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/solosock/solosock/internal/testenv"
)

func TestRecordCutAtTheLimitIsNotMisread(t *testing.T) {
	text := "solosock 1" + strings.Repeat("\n", Max-len("solosock 1pid=12")) + "pid=1234\n"
	if r, ok := Parse([]byte(text[:Max])); ok {
		t.Errorf("read pid %d", r.PID)
	}
}

func FuzzParse(f *testing.F) {
	data, err := os.ReadFile("../../spec/records.json")
	var vectors []struct{ Text string }
	testenv.Must(f, errors.Join(err, json.Unmarshal(data, &vectors)))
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
