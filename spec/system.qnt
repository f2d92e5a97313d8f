/// Instances together with everything around them, and the guarantees they keep.
/// `successors` is the whole transition relation: simulation and exhaustive checking share it.
module system {
  import world.* from "./world"
  import calls.* from "./calls"

  pure val LOCKED: Config = { instances: 3, off: Set(), cleaner: Set(), anyTime: false }
  pure val UNLOCKED: Config = LOCKED.without("lock")
  pure val CLEANER: Config = { ...LOCKED, cleaner: Set("socket", "lock"), anyTime: true }
  pure val SETTLED_CLEANER: Config = { ...CLEANER, anyTime: false }

  pure def without(c: Config, safeguard: str): Config = { ...c, off: Set(safeguard) }

  pure def initial(c: Config): List[World] =
    [ABSENT, STALE, FOREIGN, PLAIN_FILE].foldl([], (worlds, path) => worlds.append(newWorld(c.instances, path)))

  pure def successors(c: Config, w: World): List[Step] =
    range(0, c.instances).foldl(surroundings(c, w), (steps, i) =>
      steps.append(call(c, w, i)).concat(fault(w, i)).concat(closingFault(c, w, i)).concat(splitCrash(w, i)))

  pure def surroundings(c: Config, w: World): List[Step] = cleaner(c, w).concat(foreign(c, w)).concat(client(w))

  pure def outsider(who: str, name: str, result: str, after: World): List[Step] =
    [{ who: who, name: name, result: result, after: after }]

  /// An instance at one of these is not in the middle of binding or removing a socket. A settled
  /// cleaner deletes only while that is true of all.
  pure val SETTLED = Set(Idle, OpenLock, Flock, CheckLock, Serving, Unlock, CloseLock, Dying)

  /// A cleaner deletes any number of times. To keep the states finite, it deletes a lock file only
  /// once the last one that it deleted is closed.
  pure def cleaner(c: Config, w: World): List[Step] =
    if (c.cleaner == Set() or not(c.anyTime or w.count(x => not(SETTLED.contains(x.pc))) == 0)) []
    else concat(
      if (c.cleaner.contains("socket") and w.path.kind == "socket")
        outsider("cleaner", "deleteSocket", "ok", w.withoutPath()) else [],
      if (c.cleaner.contains("lock") and w.lockFile and w.count(x => x.lockFd == "deleted") == 0)
        outsider("cleaner", "deleteLock", "ok", w.withoutLockFile()) else [])

  /// A server that ignores the lock but unlinks nothing. Beside a cleaner it does not bind
  /// anew: the two together would be one that does unlink, against which no lock helps.
  pure def foreign(c: Config, w: World): List[Step] = {
    def becomes(name: str, socket: str): List[Step] =
      outsider("foreign", name, "ok", { ...w, path: { ...w.path, foreign: socket } })
    if (w.path.foreign == "listening") becomes("foreignExit", "none")
    else if (w.path.foreign == "bound") becomes("foreignListen", "listening").concat(becomes("foreignExit", "none"))
    else if (w.path.kind == "absent" and c.cleaner == Set())
      outsider("foreign", "foreignBind", "ok", { ...w, path: { ...STALE, foreign: "bound" } })
    else []
  }

  /// One connect at a time. The kernel checks the file's permissions, and only later that
  /// the socket listens. A connect that is denied or refused changes nothing and is left out.
  pure def client(w: World): List[Step] =
    range(0, w.instances.length()).foldl([], (steps, i) => {
      val x = w.instances[i]
      if (x.caller != "none" and x.socket == "listening")
        steps.concat(outsider("client", "connect", x.caller, w.update(i, { ...x, caller: "none" })))
      else if (x.atPath and w.count(y => y.caller != "none") == 0)
        ["member", "stranger"].select(who => w.path.permits(who)).foldl(steps, (more, who) =>
          more.concat(outsider("client", "permission", who, w.update(i, { ...x, caller: who }))))
      else steps
    })

  // The guarantees, numbered as in the README. Some judge a state, and some a step.

  pure val OUTSIDE = Set(Idle, OpenLock, Flock, CheckLock, Unlock, CloseLock, Dying)

  /// 1. At most one instance is anywhere between the probe and the closing of its socket.
  pure def oneOwner(w: World): bool = w.count(x => not(OUTSIDE.contains(x.pc))) <= 1

  /// The part of 1 that callers see: at most one has been told that it has the path.
  pure def oneServer(w: World): bool = w.count(x => x.pc == Serving) <= 1

  /// 2. No instance unlinks a socket that another process has bound.
  pure def noOrphan(s: Step): bool = s.result != "bound"

  /// 3. If nobody holds the path, one more instance that runs alone gets it.
  pure def progress(c: Config, w: World): bool =
    (not(w.isHeld("current")) and Set("absent", "stale").contains(w.occupant())) implies {
      val newcomer = w.instances.length()
      val end = range(0, 12).foldl({ ...w, instances: w.instances.append(IDLE) }, (v, _) =>
        if (v.instances[newcomer].pc == Serving) v else call(c, v, newcomer).after)
      end.instances[newcomer].pc == Serving and end.instances[newcomer].atPath and end.path.isFinal()
    }

  /// 4. However long a serving instance goes unscheduled, the path leads to its socket.
  pure def ownerKeepsPath(w: World): bool = w.count(x => x.pc == Serving and not(x.atPath)) == 0

  /// 5. No instance unlinks what is not a socket.
  pure def nothingElseHarmed(s: Step): bool = s.result != "file"

  /// 6. No socket listens while a stranger is past its permission check, or before its group
  /// and mode are final.
  pure def noPermissionWindow(w: World): bool =
    w.count(x => x.socket == "listening" and (x.caller == "stranger" or (x.atPath and not(w.path.isFinal())))) == 0
}
