// Package family runs a command and treats all the processes that come of it as one,
// whatever wrappers, forks and new sessions lie between them.
//
// Each family has a keeper: this executable again, as the parent that adopts every orphan.
// It exits when the last member has, and kills them all when its input ends, which
// happens even if the program that started it is killed.
package family
