package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
)

const pathLimit = len(unix.RawSockaddrUnix{}.Path) - 1

func testInvalidPathTouchesNothing(t *testing.T) {
	const giveFilePath = "give a file path such as /run/app/app.sock"
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		a := impl.start(t, "A")
		a.must(peer.Chdir(dir))
		refused := map[string]refusal{}
		for given, reason := range map[string]string{
			"":                     "it is empty; " + giveFilePath,
			"@" + path:             "an abstract socket has no file to lock; " + giveFilePath,
			"unix://" + path:       `it is a URL; give the plain path "` + path + `"`,
			"unix:" + path:         `it is a URL; give the plain path "` + path + `"`,
			"unix://s":             `it is a URL; give the plain path "s"`,
			"unix://":              "it is a URL; " + giveFilePath,
			"tcp://host.invalid:1": "it is a URL; " + giveFilePath,
			"fd://":                "it is a URL; " + giveFilePath,
			"http+unix://s":        "it is a URL; " + giveFilePath,
			path + "/":             "it ends in a separator; name the socket, not its directory",
			"./":                   "it ends in a separator; name the socket, not its directory",
		} {
			refused[given] = invalidPath(given, reason)
		}
		for control, shown := range map[string]string{
			"\r": `\r`, "\n": `\n`, "\t": `\t`, "\x00": `\x00`, "\x1b": `\x1b`, "\x7f": `\x7f`, "\u009b": `\x9b`,
		} {
			reason := "it contains the control character " + shown + "; remove it"
			refused[path+control] = invalidPath(path+shown, reason)
			refused["@é"+control+"\x01/"] = invalidPath("@é"+shown+`\x01/`, reason)
		}
		for given, want := range refused {
			for _, r := range []peer.Request{
				peer.Open(given, "A").WithMode(0), // the path is checked first
				peer.Lock(given), peer.Inspect(given), peer.Wait(given, "A"), peer.WaitLock(given),
			} {
				a.refuses(r, want)
			}
		}
		holdsOnly(t, dir)
	})
}

func testMissingDirectoryIsNamed(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, _ := scratch(t)
		a := impl.start(t, "A")
		path := dir + "/no/such/s"
		want := invalidPath(path, `directory "`+dir+`/no/such" does not exist; create it first`)
		for _, r := range []peer.Request{peer.Open(path, "A"), peer.Lock(path), peer.Wait(path, "A"), peer.WaitLock(path)} {
			a.refuses(r, want)
		}
		a.finds(path, status{socket: "absent", lock: "free"})
		holdsOnly(t, dir)

		write(t, dir+"/file", "")
		a.cannotOpen(dir+"/file/s", failed("opening lock", dir+"/file/s.lock", unix.ENOTDIR))
	})
}

func testPathLimitCountsBytes(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, _ := scratch(t)
		a := impl.start(t, "A")
		longest := dir + "/ü日🧦"
		longest += strings.Repeat("x", pathLimit-len(longest))
		over := longest + "x"
		want := invalidPath(over, fmt.Sprintf("it is %d bytes long and the limit is %d; use a shorter one", pathLimit+1, pathLimit))
		a.cannotOpen(over, want)
		a.refuses(peer.Wait(over, "A"), want)
		a.must(peer.Inspect(over))
		holdsOnly(t, dir)

		a.opens(longest)
		a.must(peer.Close())
		check(t, makeStale(longest))
		equal(t, "replacedStale", a.opens(longest).ReplacedStale, true)
		a.must(peer.Close())

		// A lock alone has no such limit.
		a.must(peer.Lock(over))
		a.refuses(peer.Listen("A"), want)
		a.refuses(peer.ClearStale(), want)
		lockIsHeld(t, over)
		holdsOnly(t, dir, filepath.Base(longest)+".lock", filepath.Base(over)+".lock")
	})
}

func testUnusualNamesWork(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, _ := scratch(t)
		a, b := impl.start(t, "A"), impl.other().start(t, "B")
		for _, name := range []string{"my café .sock", `"%s" $& {} \n`, "@s", "unix:s"} {
			path := dir + "/" + name
			a.opens(path)
			b.cannotOpen(path, lockedBy(path, a))
			a.must(peer.Close())
		}
	})
}

func testDotDotAfterASymlinkIsNotCollapsed(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, _ := scratch(t)
		check(t, os.MkdirAll(dir+"/real/sub", 0o700))
		check(t, os.Symlink("real/sub", dir+"/link"))
		a := impl.start(t, "A")
		a.must(peer.Chdir(dir))
		for _, path := range []string{dir + "/link/../s", "link/../s"} {
			a.must(peer.Open(path, "A"))
			a.serves(dir + "/real/s")
			holdsOnly(t, dir, "link", "real")
			a.must(peer.Close())
		}
	})
}

func testRelativePathIsFixedAtTheStart(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		elsewhere, namesake := scratch(t)
		check(t, makeStale(namesake))
		unchanged := watch(t, namesake)
		a := impl.start(t, "A")

		a.must(peer.Chdir(dir))
		a.must(peer.Open("s", "A"))
		a.cannotOpen("./s", lockedBy("./s", a).and(thisProcess))
		if address := a.client(path).RemoteAddr().String(); !filepath.IsAbs(address) {
			t.Fatalf("bound as %q, which systemd-tmpfiles would not spare", address)
		}
		a.must(peer.Chdir(elsewhere))
		a.must(peer.Close())
		holdsOnly(t, dir, "s.lock")

		a.must(peer.Chdir(dir))
		a.must(peer.Lock("s"))
		a.must(peer.Chdir(elsewhere))
		a.must(peer.Listen("A"))
		a.serves(path)
		unchanged()
		holdsOnly(t, elsewhere, "s")
	})
}

// The directory's name would clear a terminal, and no message may carry it there.
func testRefusalsLeaveTheWorkingDirectoryOut(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, _ := scratch(t)
		dir += "/\x1b[2J"
		check(t, os.Mkdir(dir, 0o700))
		write(t, dir+"/file", "")
		a := impl.start(t, "A")
		a.must(peer.Chdir(dir))
		a.cannotOpen("no/s", invalidPath("no/s", `directory "no" does not exist; create it first`))
		a.cannotOpen("file/s", failed("opening lock", "file/s.lock", unix.ENOTDIR))
		a.cannotOpen("file", notSocket("file", "regular file"))
	})
}

func testPathThatFitsOnlyAsRelative(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, namesake := scratch(t)
		deep := dir + "/" + strings.Repeat("d", pathLimit)
		check(t, os.Mkdir(deep, 0o700))
		check(t, os.Symlink(deep, dir+"/short"))
		check(t, makeStale(dir+"/short/s"))
		check(t, makeStale(namesake))
		unchanged := watch(t, namesake)
		a := impl.start(t, "A")

		a.must(peer.Chdir(deep))
		a.must(peer.Lock("s"))
		equal(t, "replacedStale", a.must(peer.Listen("A")).ReplacedStale, true)
		a.serves(dir + "/short/s")

		a.must(peer.Chdir(dir))
		a.must(peer.Close())
		want := invalidPath("s", "it fits only as a relative path, and the working directory has changed")
		a.refuses(peer.Listen("A"), want)
		a.refuses(peer.ClearStale(), want)
		holdsOnly(t, deep, "s.lock")
		unchanged()
	})
}
