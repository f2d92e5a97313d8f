module github.com/solosock/solosock/conformance/recipes

go 1.25.0

require (
	github.com/docker/go-connections v0.8.2
	github.com/gofrs/flock v0.13.0
)

require (
	github.com/Microsoft/go-winio v0.6.2 // indirect
	golang.org/x/sys v0.37.0 // indirect
)
