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
      | Listen      => w.did(i, "listen", "ok", { ...me, pc: Serving, socket: "listening" })
      | Serving     => w.did(i, "findHeir", "none", { ...me, pc: CheckSocket })  // handover.qnt has the heir
      | CheckSocket => checkSocket(c, w, i, me)
      | UnlinkOwn   => unlinkOwn(w, i, me)
      | CloseSocket => closeSocket(w, i, me)
      | Unlock      => w.did(i, "unlock", "ok", { ...me, pc: CloseLock, locked: false })
      | CloseLock   => w.did(i, "closeLock", "ok", if (me.note == "startOver") { ...IDLE, pc: OpenLock } else IDLE)
    }
  }

  /// The next call of instance `i` fails with some errno, if it is a call of opening.
  pure def fault(w: World, i: int): List[Step] = {
    val me = w.instances[i]
    match me.pc {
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

  /// The kernel closes the descriptors and leaves the files.
  pure def crash(w: World, i: int): List[Step] =
    if (w.instances[i].pc == Idle) [] else [w.did(i, "crash", "ok", IDLE)]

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
      pc: if (c.has("groupBeforeMode")) Chown else Chmod,
      idAtPath: true,
      note: if (w.path.mode == "0660") "modeFinal" else "",
    })

  pure def chown(c: Config, w: World, i: int, me: Instance): Step =
    if (w.path.kind == "absent") w.did(i, "chown", "io", me.undo())
    else { ...w, path: { ...w.path, group: "given" } }.did(i, "chown", "ok",
      if (c.has("groupBeforeMode") and me.note != "modeFinal") { ...me, pc: Chmod } else { ...me, pc: Listen, note: "" })

  pure def chmod(c: Config, w: World, i: int, me: Instance): Step =
    if (w.path.kind == "absent") w.did(i, "chmod", "io", me.undo())
    else { ...w, path: { ...w.path, mode: "0660" } }
      .did(i, "chmod", "ok", { ...me, pc: if (c.has("groupBeforeMode")) Listen else Chown })

  // Close

  pure def checkSocket(c: Config, w: World, i: int, me: Instance): Step =
    if (me.idAtPath or not(c.has("ownerCheck"))) w.did(i, "checkSocket", "ours", { ...me, pc: UnlinkOwn, idAtPath: false })
    else w.did(i, "checkSocket", "other", { ...me, pc: CloseSocket })

  pure def unlinkOwn(w: World, i: int, me: Instance): Step =
    w.withoutPath().did(i, "unlinkOwn", if (me.atPath) "own" else w.occupant(), { ...me, pc: CloseSocket, atPath: false })

  pure def closeSocket(w: World, i: int, me: Instance): Step = {
    val closed = { ...me, socket: "none", atPath: false, caller: "none" }
    w.did(i, "closeSocket", "ok", if (me.note == "undoing") { ...closed, pc: Lstat } else closed.refuse())
  }
}
