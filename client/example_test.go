package client_test

import (
	"context"
	"log"
	"os/exec"
	"time"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/client"
)

func ExampleDialOrStart() {
	sock, err := solosock.RuntimePath("myapp")
	if err != nil {
		log.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	conn, err := client.DialOrStart(ctx, sock, func() (*exec.Cmd, error) {
		return exec.Command("myappd", sock), nil
	})
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
}
