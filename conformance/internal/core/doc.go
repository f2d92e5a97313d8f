// Package core judges any daemon by the six guarantees, knowing only its command line.
//
// A check is a numbered series of trials, each in a directory of its own. A trial starts,
// holds, stops and kills instances, and then judges by who can be reached, who exited and
// which files survived. Timing decides only how sharp a trial is: apart from a restart that
// never comes, a guarantee is broken by something that was seen, and never by a wait.
package core
