/// A holder hands its socket to an heir, beside a released instance that knows nothing of heirs.
/// All three make the listener model's own calls; this adds the ones in between.
module handover {
  import explore.Move from "./explore"
  import world.* from "./world"
  import calls.* from "./calls"
  import system.* from "./system"

  pure val HOLDER = 0    // A, which is serving at first
  pure val HEIR = 1      // B
  pure val RELEASED = 2  // C, which starts and closes at will
  /// The unread message at the heir's address. It keeps the socket open as a process would, so it
  /// is modelled as an instance that never moves. Its `lockFd` is the lock file that it names.
  pure val OFFER = 3

  /// What the holder or the heir does next. At `Plain` that is the listener model's call, as it is
  /// at `Failing`, where the heir undoes a start that has met an error, which ends its wait.
  type Stage = Plain | Offering | Offered | Receiving | CheckingOffer | Relistening | Spare | Discarding | Failing

  pure val STAGES = [Plain, Offering, Offered, Receiving, CheckingOffer, Relistening, Spare, Discarding, Failing]

  type Scene = {
    config: Config,
    sameUser: bool,
    sameAccess: bool,  // the holder's socket has the group and mode that the heir asks for
    junk: bool,        // somebody may send the heir a socket that is bound elsewhere
    rival: bool,       // C takes part
  }

  type Handover = {
    world: World,
    holder: Stage,
    heir: Stage,
    ticket: str,       // the heir's: "none" (not yet), "fresh", "hung", "overtaken" or "left" (for good)
    junk: bool,        // junk waits at the heir's address
    inherited: bool,   // the heir's socket came from an offer
    relistened: bool,  // clients of that socket see the heir as their peer
    hungAtClose: bool, // the heir was hung when the holder last looked for it, and still is
    graceful: bool,    // the heir was in place in time, and no mishap has followed
  }

  pure val ORDINARY: Scene = { config: LOCKED, sameUser: true, sameAccess: true, junk: false, rival: true }

  pure def start(s: Scene): Handover = {
    val path = if (s.sameAccess) { ...STALE, group: "given", mode: "0660" } else STALE
    val serving = { ...IDLE, pc: Serving, lockFd: "current", locked: true, socket: "listening", atPath: true, idAtPath: true }
    {
      world: { ...newWorld(4, path), lockFile: true }.update(HOLDER, serving),
      holder: Plain, heir: Plain, ticket: "none", junk: false,
      inherited: false, relistened: false, hungAtClose: false, graceful: s.sameUser and s.sameAccess,
    }
  }

  pure def moves(s: Scene, h: Handover): List[Move[Handover]] = {
    val w = h.world
    holding(s, h)
      .concat(if (h.ticket == "hung") [] else inheriting(s, h))
      .concat(queueing(s, h))
      .concat(if (s.rival) [call(s.config, w, RELEASED)].concat(crash(w, RELEASED)).over(h) else [])
      .concat(cleaner(s.config, w).over(h.spoilt()))
  }

  pure def move(i: int, name: str, result: str, after: Handover): List[Move[Handover]] =
    [{ who: NAMES[i], name: name, result: result, after: after }]

  /// Makes moves of the listener model's steps.
  pure def over(steps: List[Step], h: Handover): List[Move[Handover]] =
    steps.foldl([], (list, s) => list.append({ who: s.who, name: s.name, result: s.result, after: { ...h, world: s.after } }))

  pure def having(h: Handover, i: int, me: Instance): Handover = { ...h, world: h.world.update(i, me) }
  /// After a mishap, only safety is promised.
  pure def spoilt(h: Handover): Handover = { ...h, graceful: false }
  pure def hasOffer(h: Handover): bool = h.world.instances[OFFER].socket != "none"
  pure def closed(me: Instance): Instance = { ...me, socket: "none", atPath: false, idAtPath: false }

  // The holder. It counts as serving until it closes its socket or begins to remove it.

  pure def holding(s: Scene, h: Handover): List[Move[Handover]] = {
    val me = h.world.instances[HOLDER]
    val plain = { ...h, holder: Plain }
    val alone = plain.spoilt().having(HOLDER, { ...me, pc: CheckSocket })
    val calls = match h.holder {
      | Offering =>
        (if (h.ticket == "left") [] else move(HOLDER, "offer", "ok", { ...h, holder: Offered }
          .having(OFFER, { ...me, pc: Idle, locked: false })))
          .concat(move(HOLDER, "offer", "fault", alone))
      // A listener with a lock of its own closes its socket. A separate lock keeps it as a spare.
      // `keepName` is the rule that a holder which has made an offer does not unlink.
      | Offered =>
        if (not(s.config.has("keepName"))) [checkSocket(s.config, h.world, HOLDER, me)].over(plain)
        else [closeSocket(h.world, HOLDER, { ...me, idAtPath: false })].over(plain)
          .concat(move(HOLDER, "keepSpare", "ok", { ...h, holder: Spare }))
      // The daemon drains and closes its lock, or listens again.
      | Spare => findHeir(s, h, alone).concat(if (me.idAtPath) move(HOLDER, "checkSpare", "ours", plain) else [])
      | _ => if (me.pc == Serving) findHeir(s, h, alone) else [call(s.config, h.world, HOLDER)].over(h)
    }
    // Once the offer is sent, even a crash of the holder loses nothing.
    if (me.pc == Idle) []
    else calls.concat(crash(h.world, HOLDER).over(
      { ...plain, hungAtClose: false, graceful: h.graceful and (h.hasOffer() or h.inherited) }))
  }

  /// The scan, the ticket's test, the connect and the credentials, as one move. If any of them fails
  /// with an heir in place, that is the "fault" of the offer. `alone` is the start of an ordinary close.
  pure def findHeir(s: Scene, h: Handover, alone: Handover): List[Move[Handover]] = {
    val hung = h.ticket == "hung"
    val found = (h.ticket == "fresh" or (hung and not(s.config.has("heartbeat"))))
      and (s.sameUser or not(s.config.has("heirUser")))
    if (found) move(HOLDER, "findHeir", "found", { ...h, holder: Offering, hungAtClose: hung })
    else move(HOLDER, "findHeir", "none", { ...alone, hungAtClose: hung })
  }

  // The heir.

  /// Leaving the queue closes the heir's address, and with it whatever is unread there.
  pure def leave(h: Handover): Handover = { ...h, ticket: "left", junk: false, hungAtClose: false }.having(OFFER, IDLE)

  /// `enter` takes the ticket and listens at the address: between the two, a holder finds no heir.
  /// A process that is merely not scheduled needs no move. `hang` is its heartbeat going stale, which
  /// only a holder looks at. `overtake` is a replacement going ahead of it, played by C.
  pure def queueing(s: Scene, h: Handover): List[Move[Handover]] = {
    val me = h.world.instances[HEIR]
    val gone = { ...h.leave().spoilt(), heir: Plain, inherited: false, relistened: false }.having(HEIR, IDLE)
    val holderLooks = h.world.instances[HOLDER].pc == Serving
    def when(possible: bool, name: str, after: Handover): List[Move[Handover]] =
      if (possible) move(HEIR, name, "ok", after) else []
    when(h.ticket == "none", "enter", { ...h, ticket: "fresh" })
      .concat(when(h.ticket == "fresh" and holderLooks, "hang", { ...h.spoilt(), ticket: "hung" }))
      .concat(when(h.ticket == "hung", "wake", { ...h, ticket: "fresh", hungAtClose: false }))
      .concat(when(h.ticket == "fresh" and me.pc == Idle, "overtake", { ...h, ticket: "overtaken" }))
      .concat(when(h.ticket == "fresh" and s.junk and not(h.junk) and me.pc == Idle, "junk", { ...h, junk: true }))
      .concat(when(me.pc != Idle or not(Set("none", "left").contains(h.ticket)), "crash", gone))
  }

  pure def inheriting(s: Scene, h: Handover): List[Move[Handover]] = {
    val c = s.config
    val w = h.world
    val me = w.instances[HEIR]
    val dropped = { ...h, heir: Receiving, inherited: false, relistened: false }.having(HEIR, me.closed())
    match h.heir {
      | Receiving => receive(s, h)
      | CheckingOffer =>
        (if (me.idAtPath or not(c.has("checkOffer"))) move(HEIR, "checkOffer", "ours", { ...h, heir: Relistening })
        else move(HEIR, "checkOffer", "other", dropped))
          .concat(move(HEIR, "checkOffer", "fault", dropped.spoilt()))
      | Relistening =>
        move(HEIR, "listen", "ok", { ...h, heir: Spare, relistened: c.has("listenAgain") })
          .concat(move(HEIR, "listen", "fault", dropped.spoilt()))
      // A spare that does not pass is checked again, in the same move, and unlinked if the path leads to it.
      | Spare => move(HEIR, "checkSpare", "fault",
        (if (me.idAtPath) { ...h, heir: Discarding } else { ...dropped, heir: Plain }).spoilt()).concat(
        if (not(me.idAtPath) and c.has("checkSpare")) move(HEIR, "checkSpare", "other", { ...dropped, heir: Plain })
        else if (w.path.isFinal() or not(c.has("access")) or w.path.kind == "absent")
          move(HEIR, "checkSpare", "ours", { ...h, heir: Plain }.having(HEIR, { ...me, pc: Serving }).leave())
        else move(HEIR, "checkSpare", "differs", { ...h, heir: Discarding }))
      | Discarding =>
        move(HEIR, "unlinkOwn", if (me.atPath) "own" else w.occupant(), { ...dropped, heir: Plain, world: dropped.world.withoutPath() })
      | _ =>
        if (me.pc == Serving or (me.pc == Idle and not(h.mayTry(c)))) []
        else if (me.pc == Idle and h.hasOffer() and not(c.has("lockFirst")))
          receive(s, h.having(HEIR, { ...me, pc: Lstat, lockFd: "current" }))
        else {
          val step = call(c, w, HEIR)
          val stage = if (step.name == "checkLock" and step.result == "ok") Receiving else if (step.result == "io") Failing else h.heir
          val after = { ...h, world: step.after, heir: stage }
          val ends = step.name == "listen" or (stage == Failing and step.name == "closeLock")
          move(HEIR, step.name, step.result, if (ends) { ...after, heir: Plain }.leave() else after)
        }
    }
  }

  /// An heir that has an offer tries out of turn, since everybody else would find the socket live.
  pure def mayTry(h: Handover, c: Config): bool =
    h.ticket == "fresh" or (h.ticket == "overtaken" and (h.hasOffer() or h.junk) and c.has("outOfTurn"))

  /// Reads one message, and checks what can be told from the message itself. Junk names the file at
  /// the path, so only the name to which its socket is bound gives it away.
  pure def receive(s: Scene, h: Handover): List[Move[Handover]] = {
    val c = s.config
    val me = h.world.instances[HEIR]
    val offer = h.world.instances[OFFER]
    val read = { ...h, heir: Receiving }
    def accept(rest: Handover, atPath: bool, idAtPath: bool): List[Move[Handover]] =
      move(HEIR, "receive", "ok", { ...rest, heir: CheckingOffer, inherited: true }
        .having(HEIR, { ...me, socket: "listening", atPath: atPath, idAtPath: idAtPath }))
    if (h.junk) {
      val rest = { ...read, junk: false }
      if (c.has("boundHere")) move(HEIR, "receive", "refused", rest) else accept(rest, false, h.world.path.kind == "socket")
    } else if (h.hasOffer()) {
      val rest = read.having(OFFER, IDLE)
      val trusted = (s.sameUser or not(c.has("senderUser"))) and (offer.lockFd == me.lockFd or not(c.has("sameLock")))
      (if (trusted) accept(rest, offer.atPath, offer.idAtPath) else move(HEIR, "receive", "refused", rest))
        .concat(move(HEIR, "receive", "fault", rest.spoilt()))
    } else move(HEIR, "receive", "none", { ...h, heir: Plain })
  }

  // The properties, beside the listener model's own.

  pure def serves(h: Handover, i: int): bool = h.world.instances[i].pc == Serving

  /// In a graceful handover the path leads to a listening socket throughout.
  pure def connectable(h: Handover): bool = h.graceful implies h.world.socketAtPath() == "listening"

  /// A connection may be queued on the holder's socket at any moment, and is lost if the last copy
  /// of that socket closes. In a graceful handover none is, and it is that socket which the heir serves.
  pure def noLostConnection(h: Handover): bool = h.graceful implies and {
    h.world.instances[HOLDER].socket != "none" or h.hasOffer() or h.inherited,
    h.serves(HEIR) implies h.inherited,
  }

  /// A holder that has closed beside a hung heir has left no socket for clients to wait on.
  pure def noDeadEnd(h: Handover): bool =
    (h.hungAtClose and h.world.instances[HOLDER].pc == Idle) implies not(h.world.instances[OFFER].atPath)

  pure def givesOnlyToItsUser(s: Scene, h: Handover): bool = s.sameUser or not(h.hasOffer())
  pure def takesOnlyFromItsUser(s: Scene, h: Handover): bool = s.sameUser or not(h.inherited)
  pure def peerIsServer(h: Handover): bool = (h.serves(HEIR) and h.inherited) implies h.relistened

  /// A take-over returns its lock with no probe if that has a spare, and its caller counts on clients
  /// waiting there. So the path leads to the spare, unless a cleaner may strike in the middle of a start.
  pure def spareAtPath(s: Scene, h: Handover): bool =
    (h.heir == Spare and not(s.config.anyTime)) implies h.world.instances[HEIR].atPath

  /// When the heir is told that it has the path, the path leads to its socket.
  pure def bornReachable(m: Move[Handover]): bool =
    (m.who == NAMES[HEIR] and m.name == "checkSpare" and m.result == "ours") implies m.after.world.instances[HEIR].atPath

  /// The holder's socket may have other access than the heir asks for, until the heir serves it.
  pure def asAsked(s: Scene, h: Handover): World =
    if (s.sameAccess) h.world
    else h.world.update(HOLDER, IDLE).update(OFFER, IDLE)
      .update(HEIR, if (h.inherited and not(h.serves(HEIR))) IDLE else h.world.instances[HEIR])
}
