package solosock

import (
	"errors"
	"io/fs"
	"math"
	"os/user"
	"strconv"
	"strings"
)

// An Option sets who may connect to a socket.
type Option func(*options)

type options struct {
	mode    fs.FileMode
	hasMode bool
	group   string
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

// access is a set of options, validated and with its defaults filled in.
type access struct {
	mode  fs.FileMode
	group string // as given; empty for none
	gid   uint32
}

// validate checks all that a listener needs and a bare lock does not.
func (p *path) validate(opts []Option) (access, error) {
	if _, err := p.address(); err != nil {
		return access{}, err
	}
	o := options{mode: 0o600}
	for _, opt := range opts {
		if opt != nil {
			opt(&o)
		}
	}
	switch {
	case !hasPermissions && (o.hasMode || o.group != ""):
		return access{}, p.refuse(CodeUnsupported, "this system cannot enforce a mode or group on %s; set the ACL of its directory instead", p.given)
	case o.mode&^fs.ModePerm != 0:
		return access{}, p.refuse(CodeInvalidOption, "invalid mode 0%03o: only the permission bits 0777 may be set", uint32(o.mode))
	case o.mode&0o200 == 0:
		return access{}, p.refuse(CodeInvalidOption, "invalid mode 0%03o: the owner needs write permission (0200) to probe the socket", uint32(o.mode))
	case o.group == "":
		return access{mode: o.mode}, nil
	case !o.hasMode:
		o.mode = 0o660
	}
	gid, err := p.lookupGroup(o.group)
	return access{mode: o.mode, group: o.group, gid: gid}, err
}

func (p *path) lookupGroup(group string) (uint32, error) {
	number := group
	if !isDigits(group) {
		g, err := user.LookupGroup(group)
		// The C library would stop reading the name at a NUL.
		if errors.As(err, new(user.UnknownGroupError)) || strings.ContainsRune(group, 0) {
			return 0, p.refuse(CodeInvalidOption, `invalid group "%s": no such group; give an existing name or a numeric gid`, escape(group))
		}
		if err != nil {
			return 0, p.refuse(CodeIO, `looking up group "%s": %w`, escape(group), err)
		}
		number = g.Gid
	}
	// To chown, the largest gid means "leave the group as it is".
	gid, err := strconv.ParseUint(number, 10, 32)
	if err != nil || gid == math.MaxUint32 {
		return 0, p.refuse(CodeInvalidOption, `invalid group "%s": a gid must be between 0 and 4294967294`, escape(group))
	}
	return uint32(gid), nil
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
