package gopeer

import (
	"errors"
	"io/fs"
	"time"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/conformance/internal/peer"
)

func options(r peer.Request) (opts []solosock.Option) {
	if r.Mode != nil {
		opts = append(opts, solosock.WithMode(fs.FileMode(*r.Mode)))
	}
	if r.Group != nil {
		opts = append(opts, solosock.WithGroup(*r.Group))
	}
	if r.Version != "" {
		opts = append(opts, solosock.WithVersion(r.Version))
	}
	if r.Replace {
		opts = append(opts, solosock.WithReplace())
	}
	if r.Below != "" {
		opts = append(opts, solosock.WithReplaceIf(below(r.Below)))
	}
	return opts
}

func below(current string) func(string) bool {
	return func(version string) bool { return version < current }
}

func stopOptions(r peer.Request) []solosock.StopOption {
	if r.KillAfterMs == nil {
		return nil
	}
	return []solosock.StopOption{solosock.WithKillAfter(time.Duration(*r.KillAfterMs) * time.Millisecond)}
}

func inspect(path string) peer.Reply {
	st, err := solosock.Inspect(path)
	if err != nil {
		return outcome(err)
	}
	return peer.Reply{OK: true, Socket: st.Socket.String(), Lock: st.Lock.String(), Owner: owner(st.Owner), Waiters: st.Waiters, Heir: st.Heir}
}

func outcome(err error) peer.Reply {
	var refusal *solosock.Error
	switch {
	case err == nil:
		return peer.Reply{OK: true}
	case errors.As(err, &refusal):
		return peer.Reply{Code: string(refusal.Code), Message: err.Error(), Owner: owner(refusal.Owner)}
	}
	return peer.Reply{Code: "peer", Message: err.Error()}
}

func owner(o *solosock.Owner) *peer.Owner {
	if o == nil {
		return nil
	}
	named := &peer.Owner{PID: o.PID, Host: o.Host, Version: o.Version, Liveness: o.Liveness.String()}
	if !o.Since.IsZero() {
		named.Since = o.Since.Unix()
	}
	return named
}
