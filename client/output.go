package client

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// An output holds what a daemon writes. It is a file and not a pipe, since writing to a
// pipe would kill the daemon once its client has gone. The zero value holds nothing.
type output struct{ file *os.File }

// maxTail is how many bytes of an output an error quotes.
const maxTail = 1024

// capture gives cmd an unnamed file for each output that is not set. If no file can be
// made, package exec gives it the null device.
func capture(cmd *exec.Cmd) output {
	if cmd.Stdout != nil && cmd.Stderr != nil {
		return output{}
	}
	file, err := createUnnamed(filepath.Join(os.TempDir(), "solosock-"+strconv.FormatUint(rand.Uint64(), 16)))
	if err != nil {
		return output{}
	}
	if cmd.Stdout == nil {
		cmd.Stdout = file
	}
	if cmd.Stderr == nil {
		cmd.Stderr = file
	}
	return output{file}
}

// tail returns the last of what was written, as text that is not escaped yet.
func (o output) tail() string {
	info, err := o.file.Stat() // which fails for a nil file
	if err != nil {
		return ""
	}
	buf := make([]byte, maxTail)
	n, _ := o.file.ReadAt(buf, max(0, info.Size()-maxTail))
	text := string([]rune(string(buf[:n]))) // bytes that are not UTF-8 become U+FFFD
	return strings.TrimSpace(text)
}

func (o output) close() { _ = o.file.Close() }
