module github.com/solosock/solosock

go 1.25.0

require (
	go.uber.org/goleak v1.3.0
	golang.org/x/sys v0.47.0
)

// conformance is in this module so that `go install` gives its command. Its tests need
// peers, so ./... leaves it out.
ignore (
	./build
	./conformance
	./rust
	./spec
	./ts-addon
)
