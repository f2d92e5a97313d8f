/// Every reachable state of the queue, and of one with each safeguard off.
module queue_check {
  import explore.* from "./explore"
  import queue.* from "./queue"

  pure val PC_NUMBER = numbered(
    [Arrive, Mkdir, Create, LockDoorway, Draw, Rename, SeeDoorways, Wait, Try, Check, Leave, Rmdir, RmdirAgain, Holding, Done])

  pure def key(q: Queue): (Queue, List[int]) = (q, q.waiters.foldl([], (list, x) => list.append(PC_NUMBER.get(x.pc))))

  pure def visit(c: QueueConfig, hunted: str): Verdict = search(
    [start(c)], q => moves(c, q), q => key(q),
    m => unless(inOrder(m), "inOrder"),
    q => unless(oneHolder(q), "oneHolder").concat(unless(nothingLeft(c, q), "nothingLeft")),
    "allServed", (q, m) => isHelpful(q, m), q => allServed(q), hunted)

  pure val TWO: QueueConfig = {
    waiters: 2, fine: true, off: Set(),
    mishaps: 1, kinds: Set("crash", "hang", "giveUp", "delete", "noQueue", "pass"),
  }
  pure val TWO_COARSE: QueueConfig = { ...TWO, fine: false, mishaps: 2 }
  pure val THREE: QueueConfig = { ...TWO, waiters: 3, fine: false, kinds: Set("crash") }

  run twoWaitersTest = losesOnly("queue of 2, fine, 1 mishap", Set(), visit(TWO, ""))
  run twoMishapsTest = losesOnly("queue of 2, coarse, 2 mishaps", Set(), visit(TWO_COARSE, ""))
  run threeWaitersTest = losesOnly("queue of 3, coarse, 1 crash", Set(), visit(THREE, ""))

  /// Too slow for every change: `make verify-deep`.
  run threeWaitersDeep =
    losesOnly("queue of 3, coarse, 1 crash or hang", Set(), visit({ ...THREE, kinds: Set("crash", "hang") }, ""))

  /// Each safeguard is switched off in part of a configuration that is checked above.
  pure def needs(c: QueueConfig, kinds: Set[str], safeguard: str, property: str): bool =
    refutes(safeguard, property, visit({ ...c, mishaps: 1, kinds: kinds, off: Set(safeguard) }, property))

  run withoutOrderTest = needs(TWO_COARSE, Set(), "order", "inOrder")
  run withoutDoorwaysTest = needs(TWO_COARSE, Set(), "doorways", "inOrder")
  run withoutRescanTest = needs(TWO_COARSE, Set(), "rescan", "inOrder")
  run withoutOwnTicketTest = needs(TWO_COARSE, Set("hang"), "ownTicket", "inOrder")
  run withoutDeadSweepTest = needs(TWO_COARSE, Set("crash"), "sweepDead", "allServed")
  run withoutHungSweepTest = needs(TWO_COARSE, Set("hang"), "sweepHung", "allServed")
  run withoutLockTest = needs(TWO_COARSE, Set("hang"), "lock", "oneHolder")
  run withoutKeepLockTest = needs(TWO_COARSE, Set("hang"), "keepLock", "oneHolder")
  run withoutTidyTest = needs(TWO, Set("noQueue"), "tidy", "nothingLeft")

  // What `twoWaitersTest` visits, for the replay.

  var graph: Graph[Queue]

  run queueGraph = graph' = chart([start(TWO)], q => moves(TWO, q), q => key(q))

  // The same moves as a state machine, for `quint run` and for the scenarios below.

  var state: Queue

  action init = state' = start(TWO)

  action step = {
    val options = moves(TWO, state)
    nondet n = options.indices().oneOf()
    state' = options[n].after
  }

  /// Takes the named moves of `who`, each of which must be possible in just one way.
  action does(who: str, names: List[str]): bool = {
    val end = follow(state, s => moves(TWO, s), who, names)
    all { end.length() == 1, state' = end.foldl(state, (_, s) => s) }
  }

  pure val ENTER = ["mkdir", "create", "lockDoorway", "draw", "rename", "seeDoorways", "scan"]

  /// A is first and then stops. B passes it and wins. A wakes, and queues again.
  run hungWaiterIsPassedTest =
    init.then(does("A", ["arrive", "try"].concat(ENTER).concat(["try", "hang"])))
      .then(does("B", ["arrive"].concat(ENTER).concat(["sweep", "scan"])))
      .then(does("outsider", ["close"])).then(does("B", ["try"]))
      .then(does("A", ["check", "rmdir"].concat(ENTER)))
      .expect(state.waiters[1].holds and state.waiters[0].order == 3 and state.waiters[0].blockers == Set(1))
}
