package sys

import (
	"errors"
	"time"

	"golang.org/x/sys/windows"
)

// RetryBriefly repeats call while its failure may be a passing one, sleeping for 63 ms
// in all at most.
func RetryBriefly(call func() error, passing func(error) bool) error {
	err := call()
	for delay := time.Millisecond; delay <= 32*time.Millisecond && passing(err); delay *= 2 {
		time.Sleep(delay)
		err = call()
	}
	return err
}

// pastScanners waits out a virus scanner or indexer that has the file open for a moment.
func pastScanners(call func() error) error {
	return RetryBriefly(call, func(err error) bool { return errors.Is(err, windows.ERROR_SHARING_VIOLATION) })
}
