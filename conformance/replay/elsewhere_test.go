//go:build !linux || !(amd64 || arm64)

package replay

import (
	"flag"
	"testing"
)

var (
	_ = flag.String("peers", "", "unused here")
	_ = flag.String("peer", "", "unused here")
	_ = flag.String("graphs", "", "unused here")
	_ = flag.Int("share", 100, "unused here")
	_ = flag.String("traces", "", "unused here")
	_ = flag.String("only", "", "unused here")
	_ = flag.Float64("model-share", 1, "unused here")
	_ = flag.String("model-walk", "", "unused here")
	_ = flag.Uint64("seed", 1, "unused here")
)

func TestReplay(t *testing.T) {
	t.Skip("pausing a peer at its system calls needs seccomp: Linux on amd64 or arm64")
}
