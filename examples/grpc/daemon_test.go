//go:build linux

package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/internal/restarts"
	"github.com/solosock/solosock/internal/testenv"
)

var (
	n    = flag.Int("restarts", 20, "how many times to replace the daemon")
	must = testenv.Must
)

// dial turns retries off, apart from gRPC's own for a call that no server has seen.
func dial(sock string) (*grpc.ClientConn, error) {
	return grpc.NewClient("unix://"+sock, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDisableRetry())
}

// call returns the pid that answers one call, and the number that it gave the call.
func call(channel *grpc.ClientConn) (pid, number int, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), testenv.Patience)
	defer cancel()
	var header metadata.MD
	if _, err = healthpb.NewHealthClient(channel).Check(ctx, new(healthpb.HealthCheckRequest), grpc.Header(&header)); err == nil {
		_, err = fmt.Sscan(header["pid"][0]+" "+header["call"][0], &pid, &number)
	}
	return pid, number, err
}

// One client keeps its channel, and two make a new one for each call. Had any daemon read
// the count before its predecessor wrote it, the total would be short.
func TestRestartsFailNoCallAndLoseNoCount(t *testing.T) {
	sock := testenv.Dir(t) + "/s"
	kept, err := dial(sock)
	must(t, err)
	defer kept.Close()
	keeping := func() (int, error) {
		pid, _, err := call(kept)
		return pid, err
	}
	redialing := func() (int, error) {
		channel, err := dial(sock)
		if err != nil {
			return 0, err
		}
		defer channel.Close()
		pid, _, err := call(channel)
		return pid, err
	}
	start := func() *exec.Cmd { return testenv.Self("grpc", sock, "replace") }
	calls, err := restarts.Run(t, *n, sock, start, keeping, redialing, redialing)
	must(t, err)
	if saved, err := os.ReadFile(sock + ".calls"); string(saved) != strconv.Itoa(calls)+"\n" {
		t.Errorf("after %d calls the count is %q (%v)", calls, saved, err)
	}
}

// The daemon has counted a call, in memory, and has a stream open.
// A replacement stops it. It sends GOAWAY, and waits for the stream.
// It gets SIGTERM again, and must still hold the lock, with the count unwritten.
// The stream ends.
// The replacement must number its first call 2.
func TestOldDaemonLetsGoBeforeTheNewReadsTheState(t *testing.T) {
	sock := testenv.Dir(t) + "/s"
	old := testenv.Start(t, testenv.Self("grpc", sock, "daemon"))
	testenv.Until(t, "it listens", func() bool { return testenv.Listening(sock) })
	channel, err := dial(sock)
	must(t, err)
	defer channel.Close()
	_, _, err = call(channel)
	must(t, err)
	ctx, endStream := context.WithTimeout(t.Context(), testenv.Patience)
	defer endStream()
	stream, err := healthpb.NewHealthClient(channel).Watch(ctx, new(healthpb.HealthCheckRequest))
	must(t, err)
	_, err = stream.Recv()
	must(t, err)

	next := testenv.Start(t, testenv.Self("grpc", sock, "replace"))
	if !channel.WaitForStateChange(ctx, connectivity.Ready) {
		t.Fatal("the daemon sent no GOAWAY")
	}
	must(t, old.Process.Signal(syscall.SIGTERM))
	if st, err := solosock.Inspect(sock); st.Owner == nil || st.Owner.PID != old.Process.Pid {
		t.Fatalf("while pid %d drains, the owner is %+v (%v)", old.Process.Pid, st.Owner, err)
	}
	testenv.WantFiles(t, filepath.Dir(sock), "s", "s.lock", "s.queue")

	endStream()
	if pid, number, err := call(channel); pid != next.Process.Pid || number != 2 {
		t.Errorf("pid %d numbered the call %d (%v), want pid %d and 2", pid, number, err, next.Process.Pid)
	}
	must(t, old.Wait())
}
