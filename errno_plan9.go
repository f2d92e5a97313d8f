package solosock

// Plan 9 has no error numbers, and every call is refused there.

var errAddressInUse = ErrInUse

func isDiskFull(error) bool { return false }
