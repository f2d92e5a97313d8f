// Ondemand is a command that starts, upgrades and stops its own daemon. The daemon counts
// its visitors, and exits after ten idle seconds.
//
//	ondemand          visits the daemon
//	ondemand status   says whether it runs
//	ondemand stop     ends it
//
// All that manages the daemon is in glue.go. To try an upgrade, set ONDEMAND_VERSION=2.
package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/solosock/solosock"
)

var (
	version = "1" // a build can set it: -ldflags=-X=main.version=2
	idle    = 10 * time.Second
)

func main() {
	version = cmp.Or(os.Getenv("ONDEMAND_VERSION"), version)
	subcommand := ""
	if len(os.Args) > 1 {
		subcommand = os.Args[1]
	}
	if err := run(subcommand); err != nil {
		fmt.Fprintln(os.Stderr, "ondemand:", err)
		os.Exit(1)
	}
}

func run(subcommand string) error {
	if number(version) < 1 {
		return fmt.Errorf("invalid version %q: give a whole number from 1 up", version)
	}
	sock, err := socketPath()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	switch subcommand {
	case "":
		conn, _, err := connect(ctx, sock)
		if err != nil {
			return err
		}
		return visit(conn)
	case "daemon":
		return daemon(sock)
	case "status":
		return printStatus(sock)
	case "stop":
		return stop(ctx, sock)
	}
	return fmt.Errorf("unknown subcommand %q: give status, stop or none", subcommand)
}

func printStatus(sock string) error {
	switch st, err := status(sock); {
	case err != nil:
		return err
	case st.Socket != solosock.SocketLive:
		fmt.Println("not running")
	case st.Owner == nil:
		fmt.Println("running")
	default:
		fmt.Printf("running: pid %d, version %s\n", st.Owner.PID, cmp.Or(st.Owner.Version, "unknown"))
	}
	return nil
}

// number gives 0 for what is not a version, such as that of a daemon which recorded none.
func number(version string) int {
	n, _ := strconv.Atoi(version)
	return n
}
