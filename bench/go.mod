module github.com/solosock/solosock/bench

go 1.25.0

require (
	github.com/cloudflare/tableflip v1.2.3
	github.com/gofrs/flock v0.13.0
	github.com/solosock/solosock v0.0.0
)

require golang.org/x/sys v0.47.0

replace github.com/solosock/solosock => ..
