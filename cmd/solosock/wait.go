package main

import (
	"context"
	"errors"
	"flag"

	"github.com/solosock/solosock/client"
)

func wait(args []string) error {
	flags := flag.NewFlagSet("wait", flag.ContinueOnError)
	timeout := durationFlag(flags, "timeout")
	path, err := parsePath(flags, args)
	if err != nil {
		return err
	}
	ctx := context.Background()
	if *timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, *timeout)
		defer cancel()
	}
	conn, err := client.Dial(ctx, path)
	if errors.Is(err, context.DeadlineExceeded) {
		return exit{exitTimeout, err}
	} else if err != nil {
		return err
	}
	return conn.Close()
}
