// Hello is an HTTP daemon on a Unix socket. It takes the lock first and keeps it
// through a graceful shutdown, so a successor never overlaps with it.
//
//	hello [-wait DURATION] [-replace] [PATH]
//
// Run it in one terminal and `hello -replace` in another. The first exits and the
// second serves, and no request fails in between.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/solosock/solosock"
)

func main() {
	// Paths and flags are the user's text, so all output is escaped.
	log.SetOutput(escapedLines{os.Stderr})
	log.SetFlags(0)
	flag.CommandLine.SetOutput(log.Writer())
	flag.Usage = func() { log.Print("usage: hello [-wait DURATION] [-replace] [PATH]") }

	wait := flag.Duration("wait", 0, "if the path is in use, stand by for this long")
	replace := flag.Bool("replace", false, "if the path is in use, stop its holder and take over")
	if flag.Parse(); flag.NArg() > 1 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(flag.Arg(0), *wait, *replace); err != nil {
		log.Fatal("hello: ", err)
	}
}

func run(sock string, wait time.Duration, replace bool) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if sock == "" {
		if sock, err = solosock.RuntimePath("hello"); err != nil {
			return err
		}
	}

	lock, err := takeLock(ctx, sock, wait, replace)
	if err != nil {
		return err
	}
	defer lock.Close()
	// A daemon with state would open it here, and close it before the lock.

	ln, err := lock.Listen()
	if err != nil {
		return err
	}
	if ln.ReplacedStale() {
		fmt.Println("replaced a stale socket")
	}
	fmt.Printf("pid %d is serving. Try:\n", os.Getpid())
	fmt.Printf("  curl --unix-socket %s http://localhost/\n", shellWord(sock))

	guarded := make(chan error, 1)
	go func() {
		guarded <- ln.Guard(ctx) // until a signal comes, or the path is lost
		// Each replacement sends SIGTERM, so only Ctrl-C may cut the drain short.
		signal.Ignore(syscall.SIGTERM)
		stop()
		_ = ln.Close() // hands the socket to a successor, if one waits
	}()
	if err := serve(ln); !errors.Is(err, net.ErrClosed) {
		return err
	}
	if err := <-guarded; errors.Is(err, solosock.ErrLost) {
		return err
	}
	return nil
}

func takeLock(ctx context.Context, sock string, wait time.Duration, replace bool) (*solosock.Lock, error) {
	if wait > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, wait)
		defer cancel()
	}
	switch {
	case replace:
		return solosock.TakeOver(ctx, sock, solosock.WithReplace())
	case wait > 0:
		return solosock.TakeOver(ctx, sock)
	}
	return solosock.TryLock(sock)
}

// serve returns once ln is closed and every accepted connection is answered.
// Server.Shutdown would hang up on one whose request it has not read yet.
func serve(ln net.Listener) error {
	var conns sync.WaitGroup
	srv := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(w, "hello from pid %d\n", os.Getpid())
		}),
		ReadTimeout:  30 * time.Second, // with the next, bounds the drain
		WriteTimeout: 30 * time.Second,
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				conns.Add(1)
			case http.StateClosed, http.StateHijacked:
				conns.Done()
			}
		},
	}
	// An idle connection would have to be closed, perhaps just as its client sends on it.
	srv.SetKeepAlivesEnabled(false)
	defer conns.Wait()
	return srv.Serve(ln)
}

// escapedLines takes each write as one line, in which nothing may act on a terminal.
type escapedLines struct{ w io.Writer }

func (e escapedLines) Write(p []byte) (int, error) {
	_, err := fmt.Fprintln(e.w, escape(strings.TrimSuffix(string(p), "\n"), func(char string) string {
		return strings.Trim(strconv.Quote(char), `"`)
	}))
	return len(p), err
}

// shellWord quotes path for a POSIX shell, so that it can be shown and pasted.
func shellWord(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	return "'" + escape(strings.ReplaceAll(path, "'", `'\''`), func(char string) (word string) {
		for _, b := range []byte(char) {
			word += fmt.Sprintf(`'"$(printf '\%03o')"'`, b)
		}
		return word
	}) + "'"
}

// escape replaces each character that is not visible text, and each byte that is not UTF-8.
func escape(text string, replace func(char string) string) string {
	chars := strings.Split(text, "")
	for i, char := range chars {
		if r, _ := utf8.DecodeRuneInString(char); !utf8.ValidString(char) || !strconv.IsGraphic(r) {
			chars[i] = replace(char)
		}
	}
	return strings.Join(chars, "")
}
