package conformance

import "time"

const outlast = 2500 * time.Millisecond
