package conformance

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// unclaimed names, for each claim, the implementations that do not make it.
var unclaimed = map[peer.Claim][]string{}

// claimed reports whether every implementation makes these claims.
func claimed(claims ...peer.Claim) bool {
	return !slices.ContainsFunc(claims, func(claim peer.Claim) bool { return unclaimed[claim] != nil })
}

// NotClaimed starts the reason of a case that is skipped for want of a claim.
const NotClaimed = "not claimed: "

func needClaims(t *testing.T, claims ...peer.Claim) {
	t.Helper()
	for _, claim := range claims {
		if !claimed(claim) {
			t.Skip(NotClaimed + string(claim))
		}
	}
}

// greet learns each implementation's claims. It exits if one is no peer, since every case would wait for it in vain.
func greet() {
	for _, impl := range implementations {
		if err := impl.greet(); err != nil {
			fmt.Fprintf(os.Stderr, "the peer %q does not work: %v\n", impl.name, err)
			os.Exit(2)
		}
	}
}

func (impl implementation) greet() error {
	p, err := peer.Start([]string{"sh", "-c", "exec " + impl.command})
	if err != nil {
		return err
	}
	defer p.Kill()
	for _, claim := range p.Claims {
		if !slices.Contains(peer.Claims, claim) {
			return fmt.Errorf("it claims %q, which is none of %v", claim, peer.Claims)
		}
	}
	for _, claim := range peer.Claims {
		if !slices.Contains(p.Claims, claim) {
			unclaimed[claim] = append(unclaimed[claim], impl.name)
		}
	}
	if _, err := p.Call(peer.Close()); err != nil { // it is refused, but it must be answered
		return err
	}
	return p.End()
}
