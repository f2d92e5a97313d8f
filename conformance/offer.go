package conformance

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// In these cases the suite plays one side of a handover, and sees or chooses every byte.

// offerLine returns the text of a sound offer of the socket at path.
func offerLine(t *testing.T, socket, lock string) string {
	t.Helper()
	s, l := lstat(t, socket), lstat(t, lock)
	return fmt.Sprintf("solosock 1 %d %d %d %d\n", s.Dev, s.Ino, l.Dev, l.Ino)
}

// An offer is what the suite, as the holder, is about to send.
type offer struct {
	t    *testing.T
	path string
	line string     // with none, the connection stays open and silent
	own  *os.File   // the socket at path
	sent []*os.File // at first, just that
}

func newOffer(t *testing.T, path string) *offer {
	t.Helper()
	o := &offer{t: t, path: path}
	o.offerOwn(listening(t, path))
	return o
}

func (o *offer) offerOwn(s *foreignServer) {
	check(o.t, os.Chmod(o.path, 0o600))
	o.own, o.sent, o.line = s.File, []*os.File{s.File}, offerLine(o.t, o.path, o.path+".lock")
}

// send closes the suite's copies, and returns what /proc called them.
func (o *offer) send(to heir) (names []string) {
	o.t.Helper()
	var fds []int
	for _, f := range o.sent {
		fds = append(fds, int(f.Fd()))
		name, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", f.Fd()))
		names = append(names, name)
	}
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	if c := dial(o.t, to.address); o.line != "" {
		_, _, err := c.WriteMsgUnix([]byte(o.line), rights, nil)
		check(o.t, errors.Join(err, c.Close()))
	}
	for _, f := range append(o.sent, o.own) {
		_ = f.Close() // some are there twice
	}
	return names
}

func (o *offer) pipe() *os.File {
	r, w, err := os.Pipe()
	check(o.t, errors.Join(err, r.Close()))
	return w
}

// Each of these spoils a sound offer in one way.
var spoilers = map[string]func(*offer){
	"a silent connection": func(o *offer) { o.line = "" },
	"garbage":             func(o *offer) { o.line = "\x00\xff GET / HTTP/1.0\n" },
	"much garbage":        func(o *offer) { o.line += strings.Repeat("x", 2000) },
	"a second line":       func(o *offer) { o.line += "\n" },
	"no newline":          func(o *offer) { o.line = strings.TrimSpace(o.line) },
	"a later format":      func(o *offer) { o.line = strings.Replace(o.line, "solosock 1", "solosock 2", 1) },
	"another socket file": func(o *offer) { o.line = offerLine(o.t, o.path+".lock", o.path+".lock") },
	"another lock file":   func(o *offer) { o.line = offerLine(o.t, o.path, o.path) },
	"no descriptor":       func(o *offer) { o.sent = nil },
	"a pipe":              func(o *offer) { o.sent[0] = o.pipe() },
	"two descriptors":     func(o *offer) { o.sent = append(o.sent, o.pipe()) },
	"many descriptors":    func(o *offer) { o.sent = slices.Repeat(o.sent, 60) },
	"an unbound socket":   func(o *offer) { o.sent[0], _ = newSocket(o.t, unix.SOCK_STREAM) },
	"a socket of another name": func(o *offer) {
		o.sent[0] = listening(o.t, o.path+"2").File
		remove(o.t, o.path+"2")
	},
	"a socket of the same name elsewhere": func(o *offer) {
		_, elsewhere := scratch(o.t)
		o.sent[0] = listening(o.t, elsewhere).File
	},
	"a datagram socket": func(o *offer) {
		check(o.t, o.own.Close())
		remove(o.t, o.path)
		o.offerOwn(bound(o.t, o.path, unix.SOCK_DGRAM))
	},
	"a connected socket": func(o *offer) { // an accepted one has its listener's name
		dial(o.t, o.path)
		fd, _, err := unix.Accept(int(o.own.Fd()))
		check(o.t, err)
		unix.CloseOnExec(fd)
		o.sent[0] = os.NewFile(uintptr(fd), "connection")
	},
}

// refusesOffer requires an ordinary takeover, which keeps nothing that was sent.
func (h heir) refusesOffer(o *offer, release func()) {
	h.t.Helper()
	sent := o.send(h)
	release()
	equal(h.t, "replacedStale", h.bindsAfresh().ReplacedStale, true)
	for _, file := range h.Descriptors() {
		if file != "" && slices.Contains(sent, file) {
			h.t.Fatalf("%s kept %s", h.name, file)
		}
	}
}

func testSpoiledOfferIsClosed(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		for _, name := range slices.Sorted(maps.Keys(spoilers)) {
			t.Run(name, func(t *testing.T) {
				dir, path := scratch(t)
				release, b := holdLock(t, path), impl.start(t, "B")
				noneLeft := b.watchWaits(dir)
				o := newOffer(t, path)
				spoilers[name](o)
				b.standsBy(peer.Wait(path, "B")).refusesOffer(o, release)
				b.must(peer.Close())
				holdsOnly(t, dir, "s.lock")
				noneLeft()
			})
		}
	})
}

// This also shows that the offer which the other cases spoil is sound.
func testSoundOfferIsTakenFromBehindOthers(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		release, o := holdLock(t, path), newOffer(t, path)
		b := impl.start(t, "B").standsBy(peer.Wait(path, "B"))
		dial(t, b.address)
		_, err := io.WriteString(dial(t, b.address), "garbage\n")
		check(t, err)
		queued := dial(t, path)
		o.send(b)
		release()
		b.inherits(queued)
	})
}

func testAnotherUsersOfferIsClosed(t *testing.T) {
	needRoot(t)
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		release, o := holdLock(t, path), newOffer(t, path)
		b := impl.startIn(t, "B", unprivileged(t, dir, path, path+".lock"))
		b.standsBy(peer.Wait(path, "B")).refusesOffer(o, release)
	})
}

// plantHeir makes the suite the first waiter, with an address that anybody may connect to.
func plantHeir(t *testing.T, path string, listen func(*testing.T, string) *foreignServer) (heir, *foreignServer) {
	t.Helper()
	ticket := plant(t, path, ticketName(1)).name
	address := listen(t, addressOf(ticket))
	check(t, errors.Join(os.Chmod(path+".queue", 0o755), os.Chmod(ticket, 0o644), os.Chmod(addressOf(ticket), 0o666)))
	return heir{instance: &instance{t: t, name: "the suite"}, place: place{ticket: ticket}}, address
}

// receive returns the text of the first connection, and how many descriptors came with it.
func (s *foreignServer) receive(t *testing.T) (text string, descriptors int) {
	t.Helper()
	conn, _, err := unix.Accept(s.fd)
	if errors.Is(err, unix.EAGAIN) {
		return "", 0
	}
	check(t, err)
	defer unix.Close(conn)
	data, control := make([]byte, 256), make([]byte, 256)
	n, controlLen, _, _, err := unix.Recvmsg(conn, data, control, 0)
	check(t, err)
	messages, err := unix.ParseSocketControlMessage(control[:controlLen])
	check(t, err)
	for _, m := range messages {
		fds, _ := unix.ParseUnixRights(&m)
		for _, fd := range fds {
			descriptors++
			check(t, unix.Close(fd))
		}
	}
	return string(data[:n]), descriptors
}

func testOfferIsOneLineAndOneDescriptor(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		a := impl.start(t, "A")
		a.opens(path)
		h, address := plantHeir(t, path, listening)
		a.offers(h, peer.Close())
		text, descriptors := address.receive(t)
		equal(t, "the offer", text, offerLine(t, path, path+".lock"))
		equal(t, "descriptors", descriptors, 1)
	})
}

func testAnotherUsersHeirIsHandedNothing(t *testing.T) {
	needRoot(t)
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		a := impl.startIn(t, "A", unprivileged(t, dir))
		a.opens(path)
		h, address := plantHeir(t, path, listening)
		a.offers(h, peer.Close())
		text, descriptors := address.receive(t)
		equal(t, "the offer", text, "")
		equal(t, "descriptors", descriptors, 0)
		equal(t, "the socket exists", exists(path), false)
	})
}

// A connect that blocked would never return.
func testHeirWithAFullQueueDoesNotHoldUpTheClose(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		a := impl.start(t, "A")
		a.opens(path)
		h, _ := plantHeir(t, path, overloaded)
		a.offers(h, peer.Close())
		equal(t, "the socket exists", exists(path), false)
	})
}
