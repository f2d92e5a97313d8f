package solosock

import (
	"slices"

	"github.com/solosock/solosock/internal/bridge"
)

func init() {
	bridge.Validate = func(sockPath string, options any) error {
		p, err := newPath(realSystem(), sockPath)
		if err == nil {
			opts, _ := options.([]Option)
			_, err = p.validate(opts)
		}
		return err
	}
	bridge.WaiterPIDs = func(sockPath string) (pids []int) {
		if p, err := newPath(realSystem(), sockPath); err == nil {
			for _, e := range slices.SortedFunc(slices.Values(p.queue().waiters(nil)), entry.compare) {
				pids = append(pids, e.pid)
			}
		}
		return pids
	}
}
