//go:build linux

package servers

import (
	"bufio"
	"errors"
	"flag"
	"io"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/solosock/solosock/internal/restarts"
	"github.com/solosock/solosock/internal/testenv"
)

var (
	n       = flag.Int("restarts", 10, "how many times to replace each server")
	servers = map[string][]string{}
	must    = testenv.Must
)

func TestMain(m *testing.M) {
	flag.Func("server", "NAME=COMMAND, a server that replaces the one at the word PATH", func(text string) error {
		name, command, _ := strings.Cut(text, "=")
		if servers[name] = strings.Fields(command); !slices.Contains(servers[name], "PATH") {
			return errors.New("want NAME=COMMAND, with the word PATH in the command")
		}
		return nil
	})
	testenv.Main(m, faultyServer)
}

func TestRestartsFailNoRequest(t *testing.T) {
	if len(servers) == 0 {
		testenv.Skip(t, "needs -server, which `make test` gives")
	}
	for name, words := range servers {
		t.Run(name, func(t *testing.T) {
			sock := testenv.Dir(t) + "/s"
			argv := slices.Clone(words)
			argv[slices.Index(argv, "PATH")] = sock
			must(t, restart(t, *n, sock, func() *exec.Cmd { return exec.Command(argv[0], argv[1:]...) }))
		})
	}
}

// restart replaces an HTTP server n times under three busy clients.
func restart(t *testing.T, n int, sock string, command func() *exec.Cmd) error {
	client := func() (int, error) { return get(sock) }
	_, err := restarts.Run(t, n, sock, command, client, client, client)
	return err
}

// get makes one request on a new connection, and returns the number that ends the answer.
// It does without http.Client, whose retries could hide a failure.
func get(sock string) (int, error) {
	conn, err := net.Dial("unix", sock)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(testenv.Patience))
	if _, err := io.WriteString(conn, "GET / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"); err != nil {
		return 0, err
	}
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return 0, err
	}
	text := strings.TrimSpace(string(body))
	return strconv.Atoi(text[strings.LastIndex(text, " ")+1:])
}
