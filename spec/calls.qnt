/// The opening and closing sequences of protocol.md, one system call to a step.
/// Every instance asks for a group and for mode 0660.
module calls {
  import world.* from "./world"

  pure def has(c: Config, safeguard: str): bool = not(c.off.contains(safeguard))

  /// The next system call of instance `i`.
  pure def call(c: Config, w: World, i: int): Step = {
    val me = w.instances[i]
    match me.pc {
      | Idle        => if (c.has("lock")) openLock(w, i, me) else lstat(c, w, i, me)
      | OpenLock    => openLock(w, i, me)
      | Flock       => flock(c, w, i, me)
      | CheckLock   => checkLock(w, i, me)
      | Lstat       => lstat(c, w, i, me)
      | Datagram    => datagram(w, i, me)
      | Stream      => stream(c, w, i, me)
      | Unlink      => unlink(w, i, me)
      | Bind        => bind(c, w, i, me)
      | CheckBound  => checkBound(c, w, i, me)
      | Chown       => chown(c, w, i, me)
      | Chmod       => chmod(c, w, i, me)
      | Listen      => listen(c, w, i, me)
      | Serving     => w.did(i, "findHeir", "none", { ...me, pc: CheckSocket })  // handover.qnt has the heir
      | CheckSocket => checkSocket(c, w, i, me)
      | UnlinkOwn   => unlinkOwn(w, i, me)
      | CloseSocket => closeSocket(w, i, me)
      | Unlock      => unlock(w, i, me)
      | CloseLock   => w.did(i, "closeLock", "ok", if (me.note == "startOver") { ...IDLE, pc: OpenLock } else IDLE)
      | Dying       => w.did(i, "exit", "ok", IDLE)
    }
  }

  /// The next call of instance `i` fails with some errno, if it is a call of opening.
  pure def fault(w: World, i: int): List[Step] = {
    val me = w.instances[i]
    match me.pc {
      | Idle        => [w.did(i, "openLock", "fault", IDLE)]
      | OpenLock    => [w.did(i, "openLock", "fault", IDLE)]
      | Flock       => [w.did(i, "flock", "fault", { ...me, pc: CloseLock })]
      | CheckLock   => [w.did(i, "checkLock", "fault", me.refuse())]
      | Lstat       => [w.did(i, "lstat", "fault", me.refuse())]
      | Datagram    => [w.did(i, "datagram", "fault", me.refuse())]
      | Stream      => [w.did(i, "stream", "fault", me.refuse())]
      | Unlink      => [w.did(i, "unlink", "fault", me.refuse())]
      | Bind        => [w.did(i, "bind", "fault", me.refuse())]
      | CheckBound  => [w.did(i, "checkBound", "fault", me.abandon())]
      | Chown       => [w.did(i, "chown", "fault", me.undo())]
      | Chmod       => [w.did(i, "chmod", "fault", me.undo())]
      | Listen      => [w.did(i, "listen", "fault", me.undo())]
      | _           => []
    }
  }

  /// The next call of instance `i` fails, if it is a call of closing. The rest of the close still runs.
  /// A descriptor is gone even if its close fails, and a holder that cannot look for an heir has none.
  pure def closingFault(c: Config, w: World, i: int): List[Step] = {
    val me = w.instances[i]
    match me.pc {
      | Serving     => [{ ...call(c, w, i), result: "fault" }]
      | CheckSocket => [w.did(i, "checkSocket", "fault", { ...me, pc: CloseSocket, idAtPath: false })]
      | UnlinkOwn   => [w.did(i, "unlinkOwn", "fault", { ...me, pc: CloseSocket })]
      | CloseSocket => [{ ...call(c, w, i), result: "fault" }]
      | Unlock      => [w.did(i, "unlock", "fault", { ...me, pc: CloseLock })]
      | CloseLock   => [{ ...call(c, w, i), result: "fault" }]
      | _           => []
    }
  }

  /// The kernel closes the descriptors and leaves the files.
  pure def crash(w: World, i: int): List[Step] =
    if (w.instances[i].pc == Idle) [] else [w.did(i, "crash", "ok", IDLE)]

  /// A crash as others see it: the kernel closes the lock and the socket one after the other, in
  /// either order. This is the first of the two, and the `call` of a `Dying` instance is the second.
  /// A socket that has no name is seen by no other instance, so it needs no step of its own.
  pure def splitCrash(w: World, i: int): List[Step] = {
    val me = w.instances[i]
    val dying = { ...IDLE, pc: Dying }
    if (me.pc == Dying) []
    else if (not(me.locked and me.atPath)) crash(w, i)
    else [
      w.did(i, "crash", "lockFirst", { ...dying, socket: me.socket, atPath: true, caller: me.caller }),
      w.did(i, "crash", "socketFirst", { ...dying, lockFd: me.lockFd, locked: true }),
    ]
  }

  pure def did(w: World, i: int, name: str, result: str, me: Instance): Step =
    { who: NAMES[i], name: name, result: result, after: w.update(i, me) }

  // A failed start undoes what it has made so far. `refuse` has no socket and only unlocks. `abandon`
  // has one but does not know its inode, so it closes it and probes again. `undo` closes as usual.
  pure def refuse(me: Instance): Instance = if (me.locked) { ...me, pc: Unlock, note: "" } else IDLE
  pure def abandon(me: Instance): Instance = { ...me, pc: CloseSocket, note: "undoing" }
  pure def undo(me: Instance): Instance = { ...me, pc: CheckSocket, note: "" }

  // Lock

  pure def openLock(w: World, i: int, me: Instance): Step =
    { ...w, lockFile: true }.did(i, "openLock", "ok", { ...me, pc: Flock, lockFd: "current" })

  pure def flock(c: Config, w: World, i: int, me: Instance): Step =
    if (w.isHeld(me.lockFd)) w.did(i, "flock", "locked", { ...me, pc: CloseLock })
    else w.did(i, "flock", "ok", { ...me, pc: if (c.has("checkLock")) CheckLock else Lstat, locked: true })

  pure def checkLock(w: World, i: int, me: Instance): Step =
    if (me.lockFd == "current") w.did(i, "checkLock", "ok", { ...me, pc: Lstat })
    else w.did(i, "checkLock", "replaced", { ...me, pc: Unlock, note: "startOver" })

  // Probe

  /// Nothing is at the path any more: bind, unless this probe only tidies up after `abandon`.
  pure def cleared(me: Instance): Instance = if (me.note == "undoing") me.refuse() else { ...me, pc: Bind }

  pure def lstat(c: Config, w: World, i: int, me: Instance): Step =
    if (w.path.kind == "absent") w.did(i, "lstat", "absent", me.cleared())
    else if (w.path.kind == "file" and c.has("typeCheck")) w.did(i, "lstat", "not-socket", me.refuse())
    else w.did(i, "lstat", "socket",
      { ...me, pc: if (not(c.has("probe"))) Unlink else if (c.has("datagram")) Datagram else Stream })

  /// A datagram connect finds any bound stream socket, listening or not, since that answers EPROTOTYPE.
  /// A plain file refuses the connect, as a stale socket does.
  pure def datagram(w: World, i: int, me: Instance): Step =
    if (w.path.kind == "absent") w.did(i, "datagram", "absent", me.cleared())
    else if (w.socketAtPath() != "none") w.did(i, "datagram", "live", me.refuse())
    else w.did(i, "datagram", "refused", { ...me, pc: Stream })

  /// A stream connect finds only a socket that listens.
  pure def stream(c: Config, w: World, i: int, me: Instance): Step =
    if (w.path.kind == "absent") w.did(i, "stream", "absent", me.cleared())
    else if (w.socketAtPath() == "listening") w.did(i, "stream", "live", me.refuse())
    else w.did(i, "stream", "refused", if (c.has("unlink")) { ...me, pc: Unlink } else me.cleared())

  /// The result is what was really removed, which the instance cannot see.
  pure def unlink(w: World, i: int, me: Instance): Step =
    w.withoutPath().did(i, "unlink", w.occupant(), me.cleared())

  // Bind

  /// The file is born with mode 0600, thanks to an fchmod of the socket. Without that, assume the worst: 0777.
  pure def bind(c: Config, w: World, i: int, me: Instance): Step =
    if (w.path.kind != "absent") w.did(i, "bind", "live", me.refuse())
    else { ...w, path: if (c.has("privateAtBirth")) STALE else { ...STALE, mode: "0777" } }
      .did(i, "bind", "ok", { ...me, pc: CheckBound, socket: "bound", atPath: true })

  // The next three calls take the path, not a descriptor, so they act on whatever is at the path by then.

  pure def checkBound(c: Config, w: World, i: int, me: Instance): Step =
    if (w.path.kind == "absent") w.did(i, "checkBound", "io", me.abandon())
    else w.did(i, "checkBound", "ok", {
      ...me,
      pc: if (not(c.has("listenLast"))) Listen else if (c.has("groupBeforeMode")) Chown else Chmod,
      idAtPath: true,
      note: if (w.path.mode == "0660") "modeFinal" else "",
    })

  pure def chown(c: Config, w: World, i: int, me: Instance): Step =
    if (w.path.kind == "absent") w.did(i, "chown", "io", me.undo())
    else { ...w, path: { ...w.path, group: "given" } }.did(i, "chown", "ok",
      if (c.has("groupBeforeMode") and me.note != "modeFinal") { ...me, pc: Chmod } else me.permitted())

  pure def chmod(c: Config, w: World, i: int, me: Instance): Step =
    if (w.path.kind == "absent") w.did(i, "chmod", "io", me.undo())
    else { ...w, path: { ...w.path, mode: "0660" } }
      .did(i, "chmod", "ok", if (c.has("groupBeforeMode")) me.permitted() else { ...me, pc: Chown })

  /// The group and the mode are set. Only without `listenLast` does the socket listen already.
  pure def permitted(me: Instance): Instance = { ...me, pc: if (me.socket == "listening") Serving else Listen, note: "" }

  pure def listen(c: Config, w: World, i: int, me: Instance): Step =
    w.did(i, "listen", "ok", { ...me, pc: if (c.has("listenLast")) Serving else Chown, socket: "listening" })

  // Close. Without `unlinkBeforeUnlock`, an instance notes "unlinkLater" and unlinks just after its unlock.

  pure def checkSocket(c: Config, w: World, i: int, me: Instance): Step =
    if (not(me.idAtPath) and c.has("ownerCheck")) w.did(i, "checkSocket", "other", { ...me, pc: CloseSocket })
    else if (c.has("unlinkBeforeUnlock")) w.did(i, "checkSocket", "ours", { ...me, pc: UnlinkOwn, idAtPath: false })
    else w.did(i, "checkSocket", "ours", { ...me, pc: CloseSocket, idAtPath: false, note: "unlinkLater" })

  pure def unlinkOwn(w: World, i: int, me: Instance): Step =
    w.withoutPath().did(i, "unlinkOwn", if (me.atPath) "own" else w.occupant(),
      { ...me, pc: if (me.note == "unlinkLater") CloseLock else CloseSocket, atPath: false })

  pure def closeSocket(w: World, i: int, me: Instance): Step = {
    val closed = { ...me, socket: "none", atPath: false, caller: "none" }
    w.did(i, "closeSocket", "ok",
      if (me.note == "undoing") { ...closed, pc: Lstat }
      else if (me.note == "unlinkLater") { ...closed, pc: Unlock }
      else closed.refuse())
  }

  pure def unlock(w: World, i: int, me: Instance): Step =
    w.did(i, "unlock", "ok", { ...me, pc: if (me.note == "unlinkLater") UnlinkOwn else CloseLock, locked: false })
}
