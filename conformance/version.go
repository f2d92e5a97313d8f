package conformance

import (
	"strings"
	"testing"

	"github.com/solosock/solosock/conformance/internal/peer"
)

const maxVersion = 256

func (in *instance) findsVersion(path, want string) {
	in.t.Helper()
	equal(in.t, "the inspected version", ownerOf(in.must(peer.Inspect(path))).Version, want)
}

func testEachReadsTheOthersVersion(t *testing.T) {
	pairs(t, func(t *testing.T, first, second implementation) {
		_, path := scratch(t)
		a, b := first.start(t, "A"), second.start(t, "B")
		// The longest is first, so that what is left of it could show in the others.
		for _, version := range []string{strings.Repeat("é", maxVersion/2), "1.4.2", `a=b "c" \n`, "\u00a0v2\u00a0", ""} {
			a.must(peer.Open(path, "A").WithVersion(version))
			equal(t, "the record has a version", strings.Contains(read(t, path+".lock"), "version="), version != "")
			b.findsVersion(path, version)
			equal(t, "the refusal's version", ownerOf(b.cannotOpen(path, lockedBy(path, a))).Version, version)
			a.must(peer.Close())
			equal(t, "the record", strings.TrimRight(read(t, path+".lock"), "\n")+"\n", releasedRecord)
		}
	})
}

func testVersionFollowsTheLock(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		a, b := impl.start(t, "A"), impl.start(t, "B")
		a.must(peer.Lock(path))
		b.findsVersion(path, "")
		a.must(peer.Listen("A").WithVersion("1"))
		next := b.standsBy(peer.TakeOver(path).WithVersion("2"))
		b.findsVersion(path, "1")

		a.offers(next, peer.Unlock())
		b.succeeds("take-over")
		a.findsVersion(path, "2")
		b.must(peer.Listen("B"))
		a.findsVersion(path, "2")

		next = a.standsBy(peer.Wait(path, "A").WithVersion("3"))
		b.offers(next, peer.Unlock())
		next.inherits()
		b.findsVersion(path, "3")
	})
}

func invalidVersion(escaped string) refusal {
	return invalidOption(`invalid version "` + escaped +
		`": use at most 256 bytes of text, with no control character and no space at either end`)
}

func testInvalidVersion(t *testing.T) {
	long, wide := strings.Repeat("v", maxVersion+1), strings.Repeat("é", maxVersion/2+1)
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		a := impl.start(t, "A")
		a.must(peer.Lock(dir + "/held"))
		unchanged := watch(t, dir, dir+"/held.lock")
		for version, escaped := range map[string]string{
			long: long, wide: wide, " 1": " 1", "1 ": "1 ",
			"1\npid=1": `1\npid=1`, "1\t2": `1\t2`, "1\x002": `1\x002`, "\x1b[2J": `\x1b[2J`, "\x7f": `\x7f`, "\u009b": `\x9b`,
		} {
			for _, r := range []peer.Request{peer.Open(path, "A"), peer.Wait(path, "A"), peer.TakeOver(path), peer.Listen("A")} {
				a.refuses(r.WithVersion(version), invalidVersion(escaped))
			}
		}
		a.refuses(peer.Open(path, "A").WithVersion(long).WithMode(0o1777), stickyMode)
		unchanged()
	})
}

var stickyMode = invalidOption("invalid mode 01777: only the permission bits 0777 may be set")
