package gopeer

import (
	"context"
	"encoding/json"
	"errors"
	"os/signal"
	"syscall"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// beDaemon carries out one open or wait request, and serves until SIGTERM. That signal
// stays caught, so that a second one cannot cut the close short.
func beDaemon(request string, filter Filter) error {
	ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	r := peer.Request{Path: new(string)}
	if err := json.Unmarshal([]byte(request), &r); err != nil {
		return err
	}
	if r.Op != "open" && r.Op != "wait" {
		return errors.New("a daemon's request must be open or wait")
	}
	var s state
	if reply := filter(r, s.handle(ctx, r, holdings{})); !reply.OK && ctx.Err() == nil {
		return errors.New(reply.Message)
	}
	<-ctx.Done()
	return s.closeAll()
}
