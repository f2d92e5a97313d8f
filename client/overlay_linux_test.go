package client

import (
	"testing"

	"github.com/solosock/solosock/internal/testenv"
)

func TestClientWaitsForAHolderOnAnOverlay(t *testing.T) {
	testenv.OnOverlay(t, TestClientWithNoStartLockStillWaitsForAHolder)
}
