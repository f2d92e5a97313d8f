/// Every reachable state of a guarded instance, and of one with each safeguard off.
module guard_check {
  import explore.* from "./explore"
  import world.* from "./world"
  import system.* from "./system"
  import guard.* from "./guard"

  pure val PC_NUMBER = numbered(PCS)
  pure val PHASE_NUMBER = numbered([Asleep, CheckingLock, Relocking, Rebinding, Lost])

  pure def key(g: Guarded): (Guarded, List[int]) =
    (g, g.world.instances.foldl([PHASE_NUMBER.get(g.phase)], (list, x) => list.append(PC_NUMBER.get(x.pc))))

  pure def visitUntil(done: Guarded => bool, c: Config, hunted: str): Verdict = search(
    STARTS, g => moves(c, g), g => key(g),
    m => unless(neverEvicts(m), "neverEvicts").concat(unless(m.result != "bound", "noOrphan")),
    g => unless(noFalseLoss(g), "noFalseLoss").concat(unless(not(mistaken(g)), "knowsItsSocket")),
    "reachableOrLost", (_, m) => m.who == "guard" and m.result != "fault", done, hunted)

  pure def visit(c: Config, hunted: str): Verdict = visitUntil(g => reachableOrLost(g), c, hunted)

  run settledCleanerTest = losesOnly("guard, settled cleaner", Set(), visit(SETTLED_CLEANER, ""))

  /// A mistaken instance counts as having reached the goal, to show that every other one does reach it.
  run anyTimeCleanerTest = losesOnly("guard, cleaner at any time", Set("knowsItsSocket", "neverEvicts", "noOrphan"),
    visitUntil(g => reachableOrLost(g) or mistaken(g), CLEANER, ""))

  pure def needs(safeguard: str, property: str): bool =
    refutes(safeguard, property, visit(SETTLED_CLEANER.without(safeguard), property))

  run withoutInodeTest = needs("inode", "reachableOrLost")
  run withoutRebindTest = needs("rebind", "reachableOrLost")
  run withoutRelockTest = needs("relock", "neverEvicts")
  run withoutYieldTest = needs("yield", "neverEvicts")
  run withoutPatienceTest = needs("patience", "noFalseLoss")

  // What `settledCleanerTest` visits, for the replay.

  var graph: Graph[Guarded]

  run guardGraph = graph' = chart(STARTS, g => moves(SETTLED_CLEANER, g), g => key(g))

  // The same moves as a state machine, for `quint run` and for the scenarios below.

  var state: Guarded

  action init = {
    nondet n = STARTS.indices().oneOf()
    state' = STARTS[n]
  }

  action step = {
    val options = moves(CLEANER, state)
    nondet n = options.indices().oneOf()
    state' = options[n].after
  }

  /// Takes the named moves of `who`, each of which must be possible in just one way.
  action does(who: str, names: List[str]): bool = {
    val end = follow(state, s => moves(CLEANER, s), who, names)
    all { end.length() == 1, state' = end.foldl(state, (_, s) => s) }
  }

  pure val LOCK = ["openLock", "flock", "checkLock"]
  pure val PROBE = ["lstat", "datagram", "stream"]
  pure val FINISH = ["checkBound", "chown", "chmod", "listen"]

  run repairsBothFilesTest =
    (state' = asleep(newWorld(3, ABSENT))).then(does("A", LOCK.concat(["lstat", "bind"]).concat(FINISH)))
      .then(does("cleaner", ["deleteLock", "deleteSocket"]))
      .then(does("guard", ["checkSocket", "checkLock"].concat(LOCK).append("bind").concat(FINISH)))
      .expect(state.world.instances[DAEMON].atPath and state.world.isHeld("current") and state.world.path.isFinal())

  /// A limit. The lock file goes during A's start, and B replaces A's socket between A's bind and
  /// its checkBound. A takes B's socket for its own, so the guard finds nothing wrong.
  run mistakenIdentityTest =
    (state' = asleep(newWorld(3, STALE))).then(does("A", LOCK.concat(PROBE)))
      .then(does("cleaner", ["deleteLock"])).then(does("B", LOCK.concat(PROBE)))
      .then(does("A", ["unlink", "bind"])).then(does("B", ["unlink", "bind"]))
      .then(does("A", FINISH)).then(does("B", ["checkBound", "chown", "listen"]))
      .then(does("guard", ["checkSocket", "checkLock", "openLock", "flock", "closeLock"]))
      .expect(state.phase == Asleep and not(reachableOrLost(state)))
}
