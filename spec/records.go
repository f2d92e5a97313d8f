// Package spec gives the conformance suite the files of this directory, so that it runs outside a checkout.
package spec

import _ "embed"

// Records is records.json.
//
//go:embed records.json
var Records []byte
