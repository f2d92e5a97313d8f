// Command modest is the Go peer, posing as an implementation that has only what -claims
// lists. It shows that the suite asks for nothing that a peer did not claim.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/solosock/solosock/conformance/internal/gopeer"
	"github.com/solosock/solosock/conformance/internal/peer"
)

type claims []peer.Claim

func main() {
	log.SetFlags(0)
	list := flag.String("claims", "", "what to claim, with commas")
	flag.Parse()
	var has claims
	for name := range strings.FieldsFuncSeq(*list, func(r rune) bool { return r == ',' }) {
		has = append(has, peer.Claim(name))
	}
	if err := gopeer.RunFiltered(flag.Args(), has, has.filter); err != nil {
		log.Fatal(err)
	}
}

func (has claims) filter(r peer.Request, reply peer.Reply) peer.Reply {
	for _, claim := range r.Needs() {
		if !slices.Contains(has, claim) {
			log.Fatalf("asked %v, without having claimed %s", r, claim)
		}
	}
	if !reply.OK && !slices.Contains(has, peer.Codes) {
		reply.Code, reply.Message = "", "sorry, "+r.Op+" did not work out"
	}
	if !slices.Contains(has, peer.Record) {
		reply.Owner = nil
		eraseRecord(*r.Path + ".lock")
	}
	return reply
}

// eraseRecord empties a lock file that has this process's record.
func eraseRecord(name string) {
	if file, err := os.Lstat(name); err != nil || !file.Mode().IsRegular() {
		return
	}
	if text, _ := os.ReadFile(name); bytes.HasPrefix(text, fmt.Appendf(nil, "solosock 1\npid=%d\n", os.Getpid())) {
		_ = os.Truncate(name, 0)
	}
}
