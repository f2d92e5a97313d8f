//go:build linux && (amd64 || arm64)

package core

import (
	"strconv"
	"strings"
)

// A tail keeps the end of what an instance writes.
type tail struct{ text []byte }

const tailBytes, tailLines = 1024, 8

func (t *tail) Write(p []byte) (int, error) {
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-tailBytes):]
	return len(p), nil
}

// String returns the end of a message about the instance. Each line is quoted, so that
// none can act on a terminal or pass for a line of the verdict.
func (t *tail) String() string {
	text := strings.TrimSpace(string(t.text))
	if text == "" {
		return "; it wrote nothing"
	}
	lines := strings.Split(text, "\n")
	message := "; its output ends:"
	for _, line := range lines[max(0, len(lines)-tailLines):] {
		message += "\n    " + strconv.Quote(line)
	}
	return message
}
