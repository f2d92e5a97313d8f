module github.com/solosock/solosock/conformance

go 1.25.0

require (
	github.com/solosock/solosock v0.0.0
	go.uber.org/goleak v1.3.0
	golang.org/x/sys v0.47.0
)

replace github.com/solosock/solosock => ../
