/// The state that instances share, and what the kernel does to it.
///
/// Nothing here names an instance: "the path leads to my socket" is a flag on the
/// instance, not a number at the path. So inode numbers need no bound, and reordering
/// `instances` gives an equivalent state.
module world {
  /// The call that an instance makes next. `Idle` and `Serving` wait for the caller.
  /// One that is `Dying` makes no more calls: the kernel has yet to close its last descriptor.
  type Pc =
    | Idle | OpenLock | Flock | CheckLock
    | Lstat | Datagram | Stream | Unlink
    | Bind | CheckBound | Chown | Chmod | Listen
    | Serving | CheckSocket | UnlinkOwn | CloseSocket | Unlock | CloseLock
    | Dying

  pure val PCS = [
    Idle, OpenLock, Flock, CheckLock, Lstat, Datagram, Stream, Unlink, Bind, CheckBound, Chown, Chmod, Listen,
    Serving, CheckSocket, UnlinkOwn, CloseSocket, Unlock, CloseLock, Dying,
  ]

  type Instance = {
    pc: Pc,
    lockFd: str,       // the lock file it has open: "none", "current" or "deleted"
    locked: bool,      // it holds the flock on that file
    socket: str,       // "none", "bound" or "listening"
    atPath: bool,      // the path leads to that socket
    idAtPath: bool,    // the path leads to the inode that checkBound saw
    caller: str,       // the client that is past that socket's permission check, or "none"
    note: str,         // what it remembers: "", "startOver", "undoing", "modeFinal" or "unlinkLater"
  }

  type Path = {
    kind: str,     // "absent", "socket" or "file"
    group: str,    // "own" (the process's) or "given" (the option's)
    mode: str,
    foreign: str,  // a server that ignores the lock: "none", "bound" or "listening"
  }

  type World = { path: Path, lockFile: bool, instances: List[Instance] }

  /// One transition: who made which call, what came of it, and the state after it.
  type Step = { who: str, name: str, result: str, after: World }

  type Config = {
    instances: int,
    off: Set[str],      // safeguards that are switched off
    cleaner: Set[str],  // the files that it deletes: "socket", "lock"
    anyTime: bool,      // it may do so during a start or a close
  }

  pure val NAMES = ["A", "B", "C", "D", "E"]

  pure val IDLE: Instance = {
    pc: Idle, lockFd: "none", locked: false, socket: "none",
    atPath: false, idAtPath: false, caller: "none", note: "",
  }

  pure val ABSENT: Path = { kind: "absent", group: "", mode: "", foreign: "none" }
  pure val STALE: Path = { kind: "socket", group: "own", mode: "0600", foreign: "none" }
  pure val FOREIGN: Path = { ...STALE, foreign: "listening" }
  pure val PLAIN_FILE: Path = { ...STALE, kind: "file" }

  pure def newWorld(instances: int, path: Path): World =
    { path: path, lockFile: false, instances: range(0, instances).foldl([], (made, _) => made.append(IDLE)) }

  pure def count(w: World, test: Instance => bool): int = w.instances.select(test).length()

  pure def update(w: World, i: int, me: Instance): World = { ...w, instances: w.instances.replaceAt(i, me) }

  pure def updateAll(w: World, f: Instance => Instance): World =
    { ...w, instances: w.instances.foldl([], (done, x) => done.append(f(x))) }

  pure def isHeld(w: World, lockFd: str): bool = w.count(x => x.locked and x.lockFd == lockFd) > 0

  /// The state of the socket that the path leads to; "none" if nobody has it bound.
  pure def socketAtPath(w: World): str =
    w.instances.foldl(w.path.foreign, (found, x) => if (x.atPath) x.socket else found)

  /// What an unlink would remove now: "absent", "file", "stale" or "bound".
  pure def occupant(w: World): str =
    if (w.path.kind != "socket") w.path.kind else if (w.socketAtPath() == "none") "stale" else "bound"

  /// A bound socket outlives its name, but nobody can reach it any more.
  pure def withoutPath(w: World): World =
    { ...w, path: ABSENT }.updateAll(x =>
      if (x.atPath or x.idAtPath) { ...x, atPath: false, idAtPath: false } else x)

  /// A lock outlives its name too, but excludes only those who opened the same file.
  pure def withoutLockFile(w: World): World =
    { ...w, lockFile: false }.updateAll(x => if (x.lockFd == "current") { ...x, lockFd: "deleted" } else x)

  /// A "member" is in the given group. A "stranger" is only in the process's own.
  pure def permits(p: Path, client: str): bool =
    p.mode == "0777" or (p.mode == "0660" and (p.group == "given") == (client == "member"))

  pure def isFinal(p: Path): bool = p.group == "given" and p.mode == "0660"
}
