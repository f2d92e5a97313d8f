package solosock_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/solosock/solosock"
)

// scratchPath returns a socket path that is short enough on every system.
func scratchPath() (sock string, remove func()) {
	dir, err := os.MkdirTemp("", "ex")
	check(err)
	return filepath.Join(dir, "app.sock"), func() { check(os.RemoveAll(dir)) }
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleOpenListener() {
	sock, remove := scratchPath()
	defer remove()

	ln, err := solosock.OpenListener(sock)
	check(err)
	defer ln.Close()

	_, err = solosock.OpenListener(sock)
	fmt.Println("a second instance is refused:", errors.Is(err, solosock.ErrInUse))
	// Output: a second instance is refused: true
}

// A daemon with state keeps the lock until that state is saved, although its
// server closes the listener earlier.
func ExampleTryLock() {
	sock, remove := scratchPath()
	defer remove()

	lock, err := solosock.TryLock(sock)
	check(err)
	defer lock.Close()

	ln, err := lock.Listen()
	check(err)
	check(ln.Close()) // as http.Server.Shutdown does before it drains

	_, err = solosock.TryLock(sock)
	var refusal *solosock.Error
	if errors.As(err, &refusal) {
		fmt.Println(refusal.Code, "by this process:", refusal.Owner.PID == os.Getpid())
	}
	// Output: locked by this process: true
}

func ExampleInspect() {
	sock, remove := scratchPath()
	defer remove()

	ln, err := solosock.OpenListener(sock)
	check(err)
	defer ln.Close()

	st, err := solosock.Inspect(sock)
	check(err)
	fmt.Println("socket:", st.Socket)
	fmt.Println("owner:", st.Owner.Liveness)
	// Output:
	// socket: live
	// owner: alive
}
