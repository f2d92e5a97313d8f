package sys

import "errors"

// Plan 9 has no error numbers, and the library refuses every call there.

var ErrPortableAddressInUse = errors.New("address in use")

func IsDiskFull(error) bool { return false }
