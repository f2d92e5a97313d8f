// Package spec gives tests the files of this directory, so that they run outside a checkout.
package spec

import _ "embed"

// Records is records.json.
//
//go:embed records.json
var Records []byte
