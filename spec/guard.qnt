/// A guarded instance, a starter and a cleaner. A repair must make the same calls as a start, so
/// the model runs them on a spare instance and then moves its descriptors to the guarded one.
module guard {
  import explore.Move from "./explore"
  import world.* from "./world"
  import calls.* from "./calls"
  import system.* from "./system"

  pure val DAEMON = 0   // A, which guards whenever it is serving
  pure val STARTER = 1  // B
  pure val SPARE = 2

  type Phase = Asleep | CheckingLock | Relocking | Rebinding | Lost

  /// `gone` is true if this round of the guard found nothing at the path.
  type Guarded = { world: World, phase: Phase, gone: bool }

  pure def asleep(w: World): Guarded = { world: w, phase: Asleep, gone: false }
  pure def lost(w: World): Guarded = { world: w, phase: Lost, gone: false }

  /// A has yet to start, so that the races of a start are covered too.
  pure val STARTS: List[Guarded] = [asleep(newWorld(3, ABSENT)), asleep(newWorld(3, STALE))]

  pure def moves(c: Config, g: Guarded): List[Move[Guarded]] = {
    val w = g.world
    val serving = w.instances[DAEMON].pc == Serving
    // A close waits until the guard's round is over, and ends the guard.
    val daemon = if (g.phase == Asleep or g.phase == Lost) [call(c, w, DAEMON)] else []
    val others = [call(c, w, STARTER)].concat(crash(w, STARTER)).concat(cleaner(c, w))
    (if (serving) guarding(c, g) else [])
      .concat(daemon.foldl([], (list, s) => list.append(s.by(s.who, asleep(s.after)))))
      .concat(others.foldl([], (list, s) => list.append(s.by(s.who, { ...g, world: s.after }))))
  }

  pure def by(s: Step, who: str, after: Guarded): Move[Guarded] =
    { who: who, name: s.name, result: s.result, after: after }

  pure def guarding(c: Config, g: Guarded): List[Move[Guarded]] = {
    def own(name: str, result: str, after: Guarded): List[Move[Guarded]] =
      [{ who: "guard", name: name, result: result, after: after }]
    def onSpare(outcome: Step => Guarded): List[Move[Guarded]] =
      [call(c, g.world, SPARE)].concat(fault(g.world, SPARE)).foldl([], (list, s) => list.append(s.by("guard", outcome(s))))
    val w = g.world
    val me = w.instances[DAEMON]
    match g.phase {
      | Asleep =>
        if (w.path.kind == "absent") own("checkSocket", "absent", { ...g, phase: CheckingLock, gone: true })
        else if (me.idAtPath or not(c.has("inode"))) own("checkSocket", "ours", { ...g, phase: CheckingLock })
        else if (c.has("yield")) own("checkSocket", "other", lost(w))
        else own("unlink", w.occupant(), asleep(w.withoutPath()))
      | CheckingLock =>
        if (me.lockFd == "current" or not(c.has("relock"))) own("checkLock", "ours", withLock(c, w, g.gone))
        else own("checkLock", "other", { ...g, phase: Relocking, world: w.update(SPARE, { ...IDLE, pc: OpenLock }) })
      | Relocking => onSpare(s => relocking(c, g, s))
      | Rebinding => onSpare(s => rebinding(g, s))
      | Lost => []
    }
  }

  /// The lock is ours: bind again if the socket was gone.
  pure def withLock(c: Config, w: World, gone: bool): Guarded =
    if (gone and c.has("rebind")) { world: w.update(SPARE, { ...IDLE, pc: Bind }), phase: Rebinding, gone: false }
    else asleep(w)

  pure def relocking(c: Config, g: Guarded, s: Step): Guarded = {
    val w = s.after
    val spare = w.instances[SPARE]
    if (s.result == "locked" and (g.gone or not(c.has("patience")))) lost(w.update(SPARE, IDLE))
    else if (spare.pc == Idle) asleep(w)
    else if (spare.pc == Lstat)
      withLock(c, w.update(SPARE, IDLE).update(DAEMON, { ...w.instances[DAEMON], lockFd: spare.lockFd }), g.gone)
    else { ...g, world: w }
  }

  pure def rebinding(g: Guarded, s: Step): Guarded = {
    val w = s.after
    val spare = w.instances[SPARE]
    if (s.name == "bind" and s.result == "live") lost(w)
    else if (spare.pc == Idle) asleep(w)
    else if (spare.pc == Serving)
      asleep(w.update(SPARE, IDLE)
        .update(DAEMON, { ...w.instances[DAEMON], atPath: spare.atPath, idAtPath: spare.idAtPath }))
    else { ...g, world: w }
  }

  // The properties.

  /// The goal, which the guard's own successful steps must reach from every state: A knows that
  /// it is lost, or is reachable with its group and mode, behind a lock file that is held.
  pure def reachableOrLost(g: Guarded): bool = {
    val me = g.world.instances[DAEMON]
    me.pc != Serving or g.phase == Lost
      or (g.phase == Asleep and me.atPath and g.world.path.isFinal() and g.world.isHeld("current"))
  }

  /// A takes another's socket for its own, because that replaced A's just after the bind.
  pure def mistaken(g: Guarded): bool = g.world.instances[DAEMON].idAtPath and not(g.world.instances[DAEMON].atPath)

  /// The guard unlinks nobody's socket, and binds no path whose lock another instance has won.
  pure def neverEvicts(m: Move[Guarded]): bool =
    m.who != "guard" or if (m.name == "bind" and m.result == "ok") {
      val other = m.after.world.instances[STARTER]
      other.lockFd != "current" or OUTSIDE.contains(other.pc)
    } else m.result != "bound"

  /// It is never told `lost` while the path leads to its socket.
  pure def noFalseLoss(g: Guarded): bool = not(g.phase == Lost and g.world.instances[DAEMON].atPath)
}
