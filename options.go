package solosock

import (
	"errors"
	"io/fs"
	"math"
	"os/user"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/solosock/solosock/internal/sys"
)

// An Option sets who may connect to a socket, or how its path is taken.
type Option func(*options)

type options struct {
	mode    fs.FileMode
	hasMode bool
	group   string
	version string
	replacing
}

// replacing says which holder a waiter asks to end. The zero value is none.
type replacing struct {
	replace  bool
	outdated *func(version string) bool // if set, only such a holder; a pointer keeps Lock comparable
}

func (o options) with(opts []Option) options {
	for _, opt := range opts {
		if opt != nil {
			opt(&o)
		}
	}
	return o
}

// WithMode sets the socket's permission bits, whatever the umask. The default is
// 0600, or 0660 with a group. Connecting takes write permission, and the owner
// must keep it in order to probe the socket after a crash.
//
// Windows cannot enforce a mode, so there it is [errors.ErrUnsupported].
func WithMode(mode fs.FileMode) Option {
	return func(o *options) { o.mode, o.hasMode = mode, true }
}

// WithGroup sets the socket's group, by name or numeric gid. The empty string means
// none. A gid is not looked up, so it works in a container that has no name for it.
// Without cgo, a name is looked up in /etc/group alone.
//
// Windows cannot enforce a group, so there it is [errors.ErrUnsupported].
func WithGroup(nameOrGID string) Option {
	return func(o *options) { o.group = nameOrGID }
}

// WithVersion puts text in the owner record, where [Inspect] and refusals show it as
// [Owner.Version]. The library never compares versions. The text may have 256 bytes at
// most, with no control character and no space at either end. The empty string means none.
func WithVersion(text string) Option {
	return func(o *options) { o.version = text }
}

// WithReplace has [WaitListener] or [TakeOver] go to the front of the queue, and then ask
// the present holder to end, as [Stop] does. Where Stop would refuse, the call fails with
// that refusal, and one with a bad path or option has stopped nobody. Only the holder that
// the call found is asked, so of several replacements one gets the path and the others
// stand by. Calls that do not wait refuse this option.
func WithReplace() Option {
	return func(o *options) { o.replacing = replacing{replace: true} }
}

// WithReplaceIf is [WithReplace] for a holder whose version is outdated, so that an old
// daemon never undoes an upgrade. A holder that gave no [WithVersion] has the empty one.
// The call does not stand by for a holder that serves and is not outdated: it fails with
// [ErrInUse]. It may call outdated many times.
func WithReplaceIf(outdated func(version string) bool) Option {
	return func(o *options) { o.replacing = replacing{replace: true, outdated: &outdated} }
}

// settings are a set of options, validated and with the defaults filled in.
type settings struct {
	access
	version string
	replacing
}

// access says who may connect.
type access struct {
	mode  fs.FileMode
	group string // as given; empty for none
	gid   uint32
}

// Validate reports whether [OpenListener] would accept sockPath and opts, with the
// error that it would give. It creates nothing, and does not look at the path or its
// directory, so a later open can still be refused.
func Validate(sockPath string, opts ...Option) error {
	_, _, err := validate(sockPath, opts)
	return err
}

// validate runs the validate step for a call that does not wait.
func validate(sockPath string, opts []Option) (path, settings, error) {
	p, err := newPath(sockPath)
	if err != nil {
		return path{}, settings{}, err
	}
	set, err := validateOptions(p, options{}.with(opts), false)
	return p, set, err
}

// validateOptions checks what a listener needs and a bare lock does not: a path short
// enough to bind, and then the mode, the group and the version.
func validateOptions(p path, o options, waits bool) (settings, error) {
	if _, err := p.address(); err != nil {
		return settings{}, err
	}
	if !o.hasMode {
		o.mode = 0o600
	}
	acc, err := validateAccess(p, o)
	switch {
	case err != nil:
		return settings{}, err
	case !isVersion(o.version):
		return settings{}, refuse(p, CodeInvalidOption, `invalid version "%s": use at most %d bytes of text, with no control character and no space at either end`, o.version, maxVersion)
	case o.replace && !waits:
		return settings{}, refuse(p, CodeInvalidOption, "replacing the holder of %s needs a call that waits", p.given)
	case o.outdated != nil && *o.outdated == nil:
		return settings{}, refuse(p, CodeInvalidOption, "replacing an outdated holder of %s needs a function that says which versions are outdated", p.given)
	}
	return settings{acc, o.version, o.replacing}, nil
}

const maxVersion = 256

// isVersion reports whether a reader of the record would get s back unchanged.
func isVersion(s string) bool {
	return len(s) <= maxVersion && utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl) && strings.Trim(s, " ") == s
}

func validateAccess(p path, o options) (access, error) {
	switch {
	case !sys.HasPermissions && (o.hasMode || o.group != ""):
		return access{}, refuse(p, CodeUnsupported, "this system cannot enforce a mode or group on %s; set the ACL of its directory instead", p.given)
	case o.mode&^fs.ModePerm != 0:
		return access{}, refuse(p, CodeInvalidOption, "invalid mode 0%03o: only the permission bits 0777 may be set", uint32(o.mode))
	case o.mode&0o200 == 0:
		return access{}, refuse(p, CodeInvalidOption, "invalid mode 0%03o: the owner needs write permission (0200) to probe the socket", uint32(o.mode))
	case o.group == "":
		return access{mode: o.mode}, nil
	case !o.hasMode:
		o.mode = 0o660
	}
	gid, err := lookupGroup(p, o.group)
	return access{mode: o.mode, group: o.group, gid: gid}, err
}

// maxGID is one short of the largest, which tells chown to leave the group as it is.
const maxGID = math.MaxUint32 - 1

func lookupGroup(p path, group string) (uint32, error) {
	number := group
	if !isDigits(group) {
		g, err := user.LookupGroup(group)
		// The C library would stop reading the name at a NUL.
		if errors.As(err, new(user.UnknownGroupError)) || strings.ContainsRune(group, 0) {
			return 0, refuse(p, CodeInvalidOption, `invalid group "%s": no such group; give an existing name or a numeric gid`, group)
		}
		if err != nil {
			return 0, refuse(p, CodeIO, `looking up group "%s": %w`, group, err)
		}
		number = g.Gid
	}
	gid, err := strconv.ParseUint(number, 10, 32)
	if err != nil || gid > maxGID {
		return 0, refuse(p, CodeInvalidOption, `invalid group "%s": a gid must be between 0 and 4294967294`, group)
	}
	return uint32(gid), nil
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
