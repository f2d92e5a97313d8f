package gopeer

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os/exec"
	"strings"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/client"
	"github.com/solosock/solosock/conformance/internal/peer"
)

// Reaper names the goroutine that waits for a daemon, which outlives the call that started it.
const Reaper = "os/exec.(*Cmd).Wait"

func runtimePath(app string) peer.Reply {
	path, err := solosock.RuntimePath(app)
	reply := outcome(err)
	reply.Path = path
	return reply
}

// dial connects within ctx. Only abandon ends the read, since a call whose time has run
// out may still connect.
func dial(ctx, abandon context.Context, r peer.Request) peer.Reply {
	conn, how, err := connect(ctx, r)
	if err != nil {
		return outcome(err)
	}
	defer conn.Close()
	defer context.AfterFunc(abandon, func() { _ = conn.Close() })()
	line, err := bufio.NewReader(conn).ReadString('\n')
	if err != nil {
		return outcome(fmt.Errorf("reading the greeting: %w", err))
	}
	return peer.Reply{OK: true, Greeting: strings.TrimSuffix(line, "\n"), Outcome: how}
}

func connect(ctx context.Context, r peer.Request) (conn net.Conn, how string, err error) {
	daemon := func() (*exec.Cmd, error) {
		cmd := exec.Command(r.Daemon[0], r.Daemon[1:]...)
		cmd.Dir = r.Dir
		return cmd, nil
	}
	switch {
	case len(r.Daemon) == 0:
		conn, err = client.Dial(ctx, *r.Path)
	case r.Below == "":
		conn, err = client.DialOrStart(ctx, *r.Path, daemon)
	default:
		var o client.Outcome
		conn, o, err = client.DialOrUpgrade(ctx, *r.Path, daemon, below(r.Below))
		how = o.String()
	}
	return conn, how, err
}
