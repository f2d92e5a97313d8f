package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"time"

	"github.com/solosock/solosock"
)

const (
	stopTimeout = 10 * time.Second
	timeToDie   = 5 * time.Second // a killed process keeps its lock until its memory is freed
)

func stop(args []string) error {
	flags := flag.NewFlagSet("stop", flag.ContinueOnError)
	timeout := durationFlag(flags, "timeout")
	kill := flags.Bool("kill", false, "")
	path, err := parsePath(flags, args)
	if err != nil {
		return err
	}
	grace := cmp.Or(*timeout, stopTimeout)
	deadline := time.Now().Add(grace)
	var options []solosock.StopOption
	if *kill {
		deadline, options = deadline.Add(timeToDie), append(options, solosock.WithKillAfter(grace))
	}
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	if err = solosock.Stop(ctx, path, options...); errors.Is(err, context.DeadlineExceeded) {
		return exit{exitTimeout, err}
	}
	return err
}
