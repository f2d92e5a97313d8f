/// Three instances on one path, as a state machine. One model serves Go, TypeScript and Rust;
/// the modules below it are its configurations.
module listener {
  import world.* from "./world"
  import calls.* from "./calls"
  import system.* from "./system"

  const CONFIG: Config

  /// What an instance's caller is told, once the instance is `Idle` or `Serving` again.
  type Report = { outcome: str, replacedStale: bool }

  var state: World
  // These two only record what happened, for the replay and the runs: no step depends on them.
  var last: { who: str, name: str, result: str }
  var reports: str -> Report

  action startFrom(w: World): bool = all {
    state' = w,
    last' = { who: "", name: "init", result: "ok" },
    reports' = 0.to(CONFIG.instances - 1).map(i => NAMES[i]).mapBy(_ => { outcome: "none", replacedStale: false }),
  }

  action init = {
    nondet n = initial(CONFIG).indices().oneOf()
    startFrom(initial(CONFIG)[n])
  }

  action take(s: Step): bool = all {
    state' = s.after,
    last' = { who: s.who, name: s.name, result: s.result },
    reports' = range(0, CONFIG.instances).foldl(reports, (r, i) =>
      if (NAMES[i] == s.who) r.set(s.who, report(r.get(s.who), state.instances[i].pc, s)) else r),
  }

  action takeAny(steps: List[Step]): bool = {
    nondet n = steps.indices().oneOf()
    take(steps[n])
  }

  action step = takeAny(successors(CONFIG, state))

  pure def report(before: Report, pc: Pc, s: Step): Report = {
    val r = if (pc == Idle) { outcome: "opening", replacedStale: false } else before
    if (s.name == "crash") { ...r, outcome: "crashed" }
    else if (pc == Serving) { ...r, outcome: "closed" }
    else if (s.result == "fault" and r.outcome == "closed") { ...r, outcome: "io" }
    else if (r.outcome != "opening") r
    else if (s.result == "fault" and pc != Unlock and pc != CloseLock) { ...r, outcome: "io" }
    else if (Set("locked", "live", "not-socket", "io").contains(s.result)) { ...r, outcome: s.result }
    else if (s.name == "unlink") { ...r, replacedStale: s.result != "absent" }
    else if (s.name == "listen") { ...r, outcome: "serving" }
    else r
  }

  /// `step` with weighted choices, for the traces beside a cleaner, whose graph is too large to replay. A uniform
  /// choice would crash or fail nearly every start; this one favours the lock's holder and whoever moved last.
  action sample = {
    nondet dice = 0.to(99).oneOf()
    nondet other = 0.to(CONFIG.instances - 1).oneOf()
    nondet favour = Set("holder", "last", "nobody").oneOf()
    val i = range(0, CONFIG.instances).foldl(other, (found, j) => {
      val x = state.instances[j]
      if (if (favour == "holder") x.locked else favour == "last" and NAMES[j] == last.who and x.pc != Idle) j else found
    })
    val pc = state.instances[i].pc
    val rare =
      if (dice < 2) splitCrash(state, i)
      else if (dice < 10 or (pc == Serving and dice < 35)) surroundings(CONFIG, state)
      // The protocol does not say what follows a failure to let go of a replaced lock file.
      else if (dice < 13 and state.instances[i].note != "startOver") fault(state, i).concat(closingFault(CONFIG, state, i))
      else []
    takeAny(if (rare == []) [call(CONFIG, state, if (pc == Serving and dice < 70) other else i)] else rare)
  }

  val latest: Step = { who: last.who, name: last.name, result: last.result, after: state }

  val guarantees = and {
    oneOwner(state), noOrphan(latest), progress(CONFIG, state),
    ownerKeepsPath(state), nothingElseHarmed(latest), noPermissionWindow(state),
  }

  // For runs.

  action startAt(path: Path): bool = startFrom(newWorld(CONFIG.instances, path))

  /// Takes the one successor in which `who` does `name` with that result.
  action does(who: str, name: str, result: str): bool = {
    val found = successors(CONFIG, state).select(s => s.who == who and s.name == name and s.result == result)
    if (found.length() == 1) take(found[0]) else all { false, startFrom(state) }
  }

  run locks(who: str): bool =
    does(who, "openLock", "ok").then(does(who, "flock", "ok")).then(does(who, "checkLock", "ok"))

  run findsStale(who: str): bool =
    does(who, "lstat", "socket").then(does(who, "datagram", "refused")).then(does(who, "stream", "refused"))

  run binds(who: str): bool =
    does(who, "bind", "ok").then(does(who, "checkBound", "ok")).then(does(who, "chown", "ok"))
      .then(does(who, "chmod", "ok")).then(does(who, "listen", "ok"))

  run unlocks(who: str): bool = does(who, "unlock", "ok").then(does(who, "closeLock", "ok"))

  def told(who: str, outcome: str, replacedStale: bool): bool =
    reports.get(who) == { outcome: outcome, replacedStale: replacedStale }
}

/// The protocol. Each run is a row of the probe table, and a conformance case of the same name.
module listener_locked {
  import world.* from "./world"
  import system.LOCKED from "./system"
  import listener(CONFIG = LOCKED).*

  run probeAbsentTest =
    startAt(ABSENT).then(locks("A")).then(does("A", "lstat", "absent")).then(binds("A"))
      .expect(told("A", "serving", false) and state.instances[0].atPath and state.path.isFinal())

  run probeNotSocketTest =
    startAt(PLAIN_FILE).then(locks("A")).then(does("A", "lstat", "not-socket")).then(unlocks("A"))
      .expect(told("A", "not-socket", false) and state.path == PLAIN_FILE and not(state.isHeld("current")))

  run probeLiveTest =
    startAt(FOREIGN).then(locks("A")).then(does("A", "lstat", "socket")).then(does("A", "datagram", "live"))
      .then(unlocks("A"))
      .expect(told("A", "live", false) and state.path == FOREIGN and not(state.isHeld("current")))

  run probeStaleTest =
    startAt(STALE).then(locks("A")).then(findsStale("A")).then(does("A", "unlink", "stale")).then(binds("A"))
      .expect(told("A", "serving", true) and state.instances[0].atPath and state.path.isFinal())

  run probeErrorTest =
    startAt(STALE).then(locks("A")).then(does("A", "lstat", "socket")).then(does("A", "datagram", "fault"))
      .then(unlocks("A"))
      .expect(told("A", "io", false) and state.path == STALE and not(state.isHeld("current")))
}

/// What most daemons do: probe, but take no lock.
module listener_unlocked {
  import world.* from "./world"
  import system.UNLOCKED from "./system"
  import listener(CONFIG = UNLOCKED).*

  /// Both find the socket stale. A replaces it, and B replaces A's: A serves where nobody can reach it.
  run raceWithoutLockTest =
    startAt(STALE).then(findsStale("A")).then(findsStale("B"))
      .then(does("A", "unlink", "stale")).then(binds("A"))
      .then(does("B", "unlink", "bound")).then(binds("B"))
      .expect(told("A", "serving", true) and told("B", "serving", true) and not(state.instances[0].atPath))
}

/// The protocol beside a cleaner that deletes the socket or the lock file at any moment.
module listener_cleaner {
  import world.* from "./world"
  import system.CLEANER from "./system"
  import listener(CONFIG = CLEANER).*

  /// A's lock file is replaced between its open and its flock, and B holds the new one.
  run checkLockStartsOverTest =
    startAt(ABSENT).then(does("A", "openLock", "ok")).then(does("cleaner", "deleteLock", "ok")).then(locks("B"))
      .then(does("A", "flock", "ok")).then(does("A", "checkLock", "replaced")).then(unlocks("A"))
      .then(does("A", "openLock", "ok")).then(does("A", "flock", "locked")).then(does("A", "closeLock", "ok"))
      .expect(told("A", "locked", false) and state.instances[0] == IDLE)

  /// A limit: both files go between the two calls with which A removes its socket.
  run closeRacesCleanerTest =
    startAt(ABSENT).then(locks("A")).then(does("A", "lstat", "absent")).then(binds("A"))
      .then(does("cleaner", "deleteLock", "ok")).then(does("A", "findHeir", "none")).then(does("A", "checkSocket", "ours"))
      .then(does("cleaner", "deleteSocket", "ok"))
      .then(locks("B")).then(does("B", "lstat", "absent")).then(binds("B"))
      .then(does("A", "unlinkOwn", "bound"))
      .expect(told("B", "serving", false) and state.path == ABSENT)
}
