package gopeer

import (
	"context"
	"sync/atomic"
)

// failures are the failed checks that one guard has told of.
type failures struct {
	latest atomic.Pointer[error]
	told   chan struct{} // closed at the first
}

func (f *failures) tell(err error) {
	if f.latest.Swap(&err) == nil {
		close(f.told)
	}
}

// await returns the latest failure, once there is one.
func (f *failures) await(ctx context.Context) error {
	select {
	case <-f.told:
		return *f.latest.Load()
	case <-ctx.Done():
		return ctx.Err()
	}
}
