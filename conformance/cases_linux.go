package conformance

import (
	"testing"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// systemCases are those that compile only on Linux.
var systemCases = map[peer.Claim][]func(*testing.T){
	peer.Handover: {
		testStopIgnoresAForgedRecord,
		testStopRefusesAnotherUsersHolder,
		testStopAcrossContainers,
		testStopRefusesAProcessThatOnlyTookTheLock,
		testStopSparesAReusedPID,
	},
	peer.Record: {
		testHolderOutlivesItsHostName,
		testHostNameIsEscaped,
		testInspectOnAnOverlayOverTwoFilesystems,
	},
	peer.Codes: {
		testUserAndGroupNamesAreEscaped,
	},
}
