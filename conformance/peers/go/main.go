// Command go is the peer for the Go library. It exits with status 1 if a goroutine
// outlives its calls.
package main

import (
	"log"
	"os"

	"go.uber.org/goleak"

	"github.com/solosock/solosock/conformance/internal/gopeer"
	"github.com/solosock/solosock/conformance/internal/serve"
)

func main() {
	log.SetFlags(0)
	err := gopeer.Run(os.Args[1:])
	if err == nil && len(os.Args) == 1 { // a daemon keeps catching SIGTERM
		err = goleak.Find(goleak.IgnoreAnyFunction(serve.Reader), goleak.IgnoreAnyFunction(gopeer.Reaper))
	}
	if err != nil {
		log.Fatal(err)
	}
}
