//go:build !(linux && (amd64 || arm64))

package main

import (
	"fmt"
	"os"
)

func main() {
	fmt.Fprintln(os.Stderr, "solosock-verdict: could not run: it needs Linux on x86-64 or arm64, to follow a daemon's processes")
	os.Exit(exitCouldNotRun)
}
