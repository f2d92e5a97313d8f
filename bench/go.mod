module github.com/solosock/solosock/bench

go 1.25.0

require (
	github.com/cloudflare/tableflip v1.2.3
	github.com/docker/go-connections v0.8.2
	github.com/gofrs/flock v0.13.0
	github.com/solosock/solosock v0.0.0
)

require (
	github.com/Microsoft/go-winio v0.6.2 // indirect
	golang.org/x/sys v0.47.0 // indirect
)

replace github.com/solosock/solosock => ..
