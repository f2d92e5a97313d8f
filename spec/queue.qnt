/// Standbys in the queue of owned tickets. Opening is one step here, `try`, which wins if it gets
/// the kernel's lock: the listener model shows that it behaves so.
///
/// A waiter first creates a doorway, a file that says "I am choosing my order", and then renames it
/// to a ticket. It has at most one file, so its number stands for its token and for the file's name.
module queue {
  import explore.* from "./explore"

  type Pc =
    | Arrive | Mkdir | Create | LockDoorway | Draw | Rename | SeeDoorways | Wait
    | Try | Check | Leave | Rmdir | RmdirAgain | Holding | Done

  type Waiter = {
    pc: Pc,
    file: str,           // "none", "doorway" or "ticket"
    order: int,          // 0 until it is drawn
    blockers: Set[int],  // the files that must go before its turn
    health: str,         // "ok", "dead", or "hung": its file is over 2 s old, though it may yet run
    holds: bool,         // it has been told that it has the path
    resume: str,         // what follows its `rmdir`: "enter", "try", or "" if its wait is over
    elders: Set[int],    // the tickets that were there when it came; only `inOrder` reads this
  }

  type Queue = {
    waiters: List[Waiter],
    directory: bool,
    outsider: bool,  // an instance that did not queue holds the path
    lock: str,       // whose the kernel's lock is, or ""
    mishaps: int,    // how many more may happen
  }

  type QueueConfig = {
    waiters: int,
    mishaps: int,
    kinds: Set[str],  // of mishap: "crash", "hang", "giveUp", "delete", "noQueue", "pass"
    // Fine: the path starts held, the directory comes and goes, and a doorway is created and
    // locked in two steps. Leaving that out keeps three waiters within reach of the search.
    fine: bool,
    off: Set[str],
  }

  pure val NAMES = ["A", "B", "C"]
  pure val NUMBERS = numbered(NAMES)

  pure val FRESH: Waiter =
    { pc: Arrive, file: "none", order: 0, blockers: Set(), health: "ok", holds: false, resume: "", elders: Set() }

  pure def start(c: QueueConfig): Queue = {
    waiters: range(0, c.waiters).foldl([], (list, _) => list.append({ ...FRESH, pc: if (c.fine) Arrive else Create })),
    directory: not(c.fine), outsider: c.fine, lock: if (c.fine) "outsider" else "", mishaps: c.mishaps,
  }

  pure def moves(c: QueueConfig, q: Queue): List[Move[Queue]] =
    range(0, c.waiters).foldl(outsiders(c, q), (list, i) =>
      if (q.waiters[i].health == "dead") list else list.concat(calls(c, q, i)).concat(mishaps(c, q, i)))

  pure def has(c: QueueConfig, safeguard: str): bool = not(c.off.contains(safeguard))

  pure def those(q: Queue, test: Waiter => bool): Set[int] = q.waiters.indices().filter(j => test(q.waiters[j]))

  pure def count(q: Queue, test: Waiter => bool): int = q.waiters.select(test).length()

  pure def did(q: Queue, i: int, name: str, result: str, me: Waiter): List[Move[Queue]] =
    [{ who: NAMES[i], name: name, result: result, after: { ...q, waiters: q.waiters.replaceAt(i, me) } }]

  /// Tickets sort by order, then by token.
  pure def precedes(q: Queue, i: int, j: int): bool =
    q.waiters[i].order < q.waiters[j].order or (q.waiters[i].order == q.waiters[j].order and i < j)

  /// The name of file `j` is gone, for good: names are never reused.
  pure def withoutFile(q: Queue, j: int): Queue = {
    val name = Set(j)
    val rest = q.waiters.foldl([], (list, x) => list.append(
      if (x.blockers.contains(j) or x.elders.contains(j))
        { ...x, blockers: x.blockers.exclude(name), elders: x.elders.exclude(name) }
      else x))
    { ...q, waiters: rest.replaceAt(j, { ...rest[j], file: "none" }) }
  }

  /// Whether others may remove this waiter's file. They tell a live owner by its lock, so a doorway
  /// that is not locked yet looks dead too.
  pure def isAbandoned(c: QueueConfig, x: Waiter): bool =
    if (x.health == "dead" or x.pc == LockDoorway) c.has("sweepDead") else x.health == "hung" and c.has("sweepHung")

  pure def unlocked(q: Queue, i: int): Queue = if (q.lock == NAMES[i]) { ...q, lock: "" } else q

  /// Waiter `i` removes file `j`, and goes on at `pc`. `keepLock` is the rule that a file's age never
  /// displaces an owner: without it, a hung waiter loses the lock with its ticket.
  pure def sweep(c: QueueConfig, q: Queue, i: int, j: int, pc: Pc): List[Move[Queue]] = {
    val x = q.waiters[j]
    val swept = (if (c.has("keepLock")) q else q.unlocked(j)).withoutFile(j)
    swept.did(i, "sweep", if (x.pc == LockDoorway) "unlocked" else x.health, { ...swept.waiters[i], pc: pc })
  }

  /// A waiter with no file tidies the queue, and then goes on with `resume`.
  pure def tidying(c: QueueConfig, holds: bool, resume: str): Waiter = {
    val me = { ...FRESH, pc: Rmdir, holds: holds, resume: resume }
    if (c.fine) me else resumed(c, me)
  }

  pure def resumed(c: QueueConfig, me: Waiter): Waiter = {
    ...me, resume: "",
    pc: if (me.resume == "enter") (if (c.fine) Mkdir else Create)
      else if (me.resume == "try") Try else if (me.holds) Holding else Done,
  }

  /// What waiter `i` can do next. Looking at a file whose owner is alive changes nothing, and is left out.
  pure def calls(c: QueueConfig, q: Queue, i: int): List[Move[Queue]] = {
    val me = q.waiters[i]
    val tickets = q.those(x => x.file == "ticket")
    val again = { ...FRESH, pc: if (c.fine) Mkdir else Create }
    def startOver(name: str): List[Move[Queue]] = q.did(i, name, "gone", tidying(c, false, "enter"))
    val noticesLoss = me.file == "none" and c.has("ownTicket")
    match me.pc {
      | Arrive => q.did(i, "arrive", "ok", { ...me, pc: if (q.directory) Mkdir else Try })
      | Mkdir => { ...q, directory: true }.did(i, "mkdir", "ok", { ...me, pc: Create })
      | Create =>
        if (not(q.directory)) q.did(i, "create", "gone", again)
        else q.did(i, "create", "ok", { ...me, pc: if (c.fine) LockDoorway else Draw, file: "doorway", elders: tickets })
      | LockDoorway => q.did(i, "lockDoorway", "ok", { ...me, pc: Draw })
      | Draw => if (not(q.directory)) startOver("draw") else {
        val highest = tickets.fold(0, (n, j) => if (q.waiters[j].order > n) q.waiters[j].order else n)
        q.did(i, "draw", "ok", { ...me, pc: Rename, order: if (c.has("order")) highest + 1 else 1 })
      }
      | Rename =>
        if (me.file == "none") startOver("rename")
        else q.withoutFile(i).did(i, "rename", "ok", { ...me, pc: SeeDoorways, file: "ticket" })
      | SeeDoorways => if (not(q.directory)) startOver("seeDoorways") else {
        val doorways = if (c.has("doorways")) q.those(x => x.file == "doorway") else Set()
        val earlier = if (c.has("rescan")) Set() else tickets.filter(j => q.precedes(j, i))
        q.did(i, "seeDoorways", "ok", { ...me, pc: Wait, blockers: doorways.union(earlier) })
      }
      | Wait =>
        if (me.blockers != Set())
          me.blockers.fold([], (list, j) => list.concat(
            if (isAbandoned(c, q.waiters[j])) sweep(c, q, i, j, Wait) else if (noticesLoss) startOver("check") else []))
        else if (not(q.directory)) q.did(i, "scan", "gone", tidying(c, false, "try"))
        else {
          val earlier = tickets.filter(j => q.precedes(j, i))
          val nearest = earlier.filter(j => not(earlier.exists(k => q.precedes(j, k))))
          if (nearest == Set() or not(c.has("rescan"))) q.did(i, "scan", "first", { ...me, pc: Try })
          else q.did(i, "scan", "behind", { ...me, blockers: nearest })
        }
      | Try => {
        val winner = { ...me, pc: if (me.order > 0) Leave else Holding, holds: true }
        if (me.order > 0 and not(c.has("lock"))) q.did(i, "try", "won", winner)  // it trusts the queue
        else if (q.lock == "") { ...q, lock: NAMES[i] }.did(i, "try", "won", winner)
        else q.did(i, "try", "refused", if (me.order > 0) { ...me, pc: Check } else again)
      }
      | Check => if (noticesLoss) startOver("check") else q.did(i, "check", "kept", { ...me, pc: Wait })
      | Leave => q.withoutFile(i).did(i, "leave", "ok", tidying(c, me.holds, ""))
      | Rmdir => {
        val files = q.those(x => x.file != "none")
        if (files == Set()) { ...q, directory: false }.did(i, "rmdir", "ok", resumed(c, me))
        else files.fold([], (list, j) => list.concat(
          if (isAbandoned(c, q.waiters[j])) sweep(c, q, i, j, if (files == Set(j)) RmdirAgain else Rmdir)
          else q.did(i, "rmdir", "occupied", resumed(c, me))))
      }
      | RmdirAgain =>
        if (q.count(x => x.file != "none") == 0) { ...q, directory: false }.did(i, "rmdirAgain", "ok", resumed(c, me))
        else q.did(i, "rmdirAgain", "occupied", resumed(c, me))
      | Holding => q.unlocked(i).did(i, "close", "ok", { ...FRESH, pc: Done })
      | Done => []
    }
  }

  /// "delete" is a cleaner's doing. "noQueue" is a full disk: if that fails the doorway, the
  /// waiter tidies the queue before it tries.
  pure def mishaps(c: QueueConfig, q: Queue, i: int): List[Move[Queue]] =
    if (q.mishaps == 0) []
    else {
      val me = q.waiters[i]
      val spent = { ...q, mishaps: q.mishaps - 1 }
      def may(kind: str, possible: bool): bool = possible and c.kinds.contains(kind)
      (if (may("crash", me.file != "none")) spent.unlocked(i).did(i, "crash", "mishap",
        { ...FRESH, pc: Done, health: "dead", file: me.file, order: if (me.file == "ticket") me.order else 0 }) else [])
      .concat(if (may("hang", me.file != "none" and me.health == "ok"))
        spent.did(i, "hang", "mishap", { ...me, health: "hung" }) else [])
      .concat(if (may("giveUp", me.pc == Wait or me.pc == Check))
        spent.did(i, "giveUp", "mishap", { ...me, pc: Leave, blockers: Set(), elders: Set() }) else [])
      .concat(if (may("delete", me.file != "none"))
        spent.withoutFile(i).did(i, "delete", "mishap", { ...me, file: "none" }) else [])
      .concat(if (may("noQueue", me.pc == Mkdir or me.pc == Create))
        spent.did(i, "noQueue", "mishap", if (me.pc == Create and c.has("tidy")) tidying(c, false, "try") else { ...me, pc: Try })
        else [])
    }

  /// The first holder closes or is killed; an open that does not wait passes the queue.
  pure def outsiders(c: QueueConfig, q: Queue): List[Move[Queue]] =
    if (q.outsider) [{ who: "outsider", name: "close", result: "ok", after: { ...q, outsider: false, lock: "" } }]
    else if (q.mishaps > 0 and c.kinds.contains("pass") and q.lock == "")
      [{ who: "outsider", name: "pass", result: "mishap", after: { ...q, outsider: true, lock: "outsider", mishaps: q.mishaps - 1 } }]
    else []

  // The properties.

  /// At most one has been told that it has the path. No move reads this: each asks only the lock.
  pure def oneHolder(q: Queue): bool = q.count(x => x.holds) + (if (q.outsider) 1 else 0) <= 1

  /// A waiter is cleared to try only if no healthy one had a ticket before it came, has an earlier
  /// ticket, or has drawn an earlier order and has yet to rename its doorway. One that has lost
  /// its ticket may finish the look that it has begun, with its one try, and begins no other.
  pure def inOrder(m: Move[Queue]): bool =
    not(Set("first", "kept").contains(m.result)) or {
      val q = m.after
      val i = NUMBERS.get(m.who)
      val others = q.those(x => x.health == "ok" and x.file != "none" and x.order > 0).exclude(Set(i))
      if (q.waiters[i].file != "ticket") m.result == "first" or others == Set()
      else m.result == "kept" or others.forall(j => q.precedes(i, j) and not(q.waiters[i].elders.contains(j)))
    }

  /// The last one out removes the directory, unless a dead waiter's file came too late to be swept.
  pure def nothingLeft(c: QueueConfig, q: Queue): bool =
    not(c.fine and q.directory and q.count(x => x.pc != Done or x.health == "dead") == 0)

  /// The goal: every healthy waiter has had its turn, or a hung one has the path and keeps it.
  pure def allServed(q: Queue): bool =
    q.count(x => x.health == "ok" and x.pc != Done) == 0 or q.count(x => x.holds and x.health == "hung") > 0

  /// The goal must be reached with no help from a hung waiter, or from a further mishap.
  pure def isHelpful(before: Queue, m: Move[Queue]): bool =
    m.result != "mishap" and (m.who == "outsider" or before.waiters[NUMBERS.get(m.who)].health == "ok")
}
