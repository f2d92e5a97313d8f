/// Every reachable state of the listener: as it is, beside a cleaner, and with each safeguard off.
module listener_check {
  import explore.* from "./explore"
  import world.* from "./world"
  import system.* from "./system"

  pure val PC_NUMBER = numbered(PCS)

  pure def hashable(w: World): List[(Instance, int)] =
    w.instances.foldl([], (list, x) => list.append((x, PC_NUMBER.get(x.pc))))

  /// A state as it is, with its instances in their order.
  pure def literal(w: World): (Path, bool, List[(Instance, int)]) = (w.path, w.lockFile, hashable(w))

  pure def visitBy(key: World => k, c: Config, hunted: str): Verdict = search(
    initial(c), w => successors(c, w), key,
    s => unless(noOrphan(s), "noOrphan").concat(unless(nothingElseHarmed(s), "nothingElseHarmed")),
    w => unless(oneOwner(w), "oneOwner")
      .concat(unless(oneServer(w), "oneServer"))
      .concat(unless(progress(c, w), "progress"))
      .concat(unless(ownerKeepsPath(w), "ownerKeepsPath"))
      .concat(unless(noPermissionWindow(w), "noPermissionWindow")),
    "", (_, _) => false, _ => true, hunted)

  /// States that differ only in the order of their instances count as one.
  pure def visit(c: Config, hunted: str): Verdict = visitBy(w => (w.path, w.lockFile, bag(hashable(w))), c, hunted)

  pure def loses(title: str, c: Config, lost: Set[str]): bool = losesOnly(title, lost, visit(c, ""))

  pure def needs(c: Config, safeguard: str, property: str): bool =
    refutes(safeguard, property, visit(c.without(safeguard), property))

  /// The main result does not rest on the symmetry argument.
  run lockedTest = losesOnly("listener", Set(), visitBy(w => literal(w), LOCKED, ""))

  run socketCleanerTest =
    loses("cleaner of sockets, at any time", { ...CLEANER, cleaner: Set("socket") }, Set("ownerKeepsPath"))

  run settledLockCleanerTest =
    loses("cleaner of lock files, when settled", { ...SETTLED_CLEANER, cleaner: Set("lock") }, Set("oneOwner"))

  run settledCleanerTest =
    loses("cleaner of both, when settled", SETTLED_CLEANER, Set("oneOwner", "oneServer", "ownerKeepsPath"))

  run anyTimeCleanerTest = loses("cleaner of both, at any time", { ...CLEANER, instances: 2 },
    Set("oneOwner", "oneServer", "noOrphan", "ownerKeepsPath", "noPermissionWindow"))

  // Each safeguard is switched off in a configuration where, as shown above, the property holds.

  run withoutLockTest = and {
    needs(LOCKED, "lock", "oneOwner"),
    needs({ ...LOCKED, instances: 2 }, "lock", "noOrphan"),
    needs({ ...LOCKED, instances: 2 }, "lock", "oneServer"),
    needs({ ...LOCKED, instances: 2 }, "lock", "ownerKeepsPath"),
  }
  run withoutProbeTest = needs(LOCKED, "probe", "noOrphan")
  run withoutDatagramTest = needs(LOCKED, "datagram", "noOrphan")
  run withoutTypeCheckTest = needs(LOCKED, "typeCheck", "nothingElseHarmed")
  run withoutUnlinkTest = needs(LOCKED, "unlink", "progress")
  run withoutPrivateAtBirthTest = needs(LOCKED, "privateAtBirth", "noPermissionWindow")
  run withoutGroupBeforeModeTest = needs(LOCKED, "groupBeforeMode", "noPermissionWindow")
  run withoutListenLastTest = needs({ ...LOCKED, instances: 2 }, "listenLast", "noPermissionWindow")
  run withoutUnlinkBeforeUnlockTest = needs({ ...LOCKED, instances: 2 }, "unlinkBeforeUnlock", "noOrphan")
  run withoutCheckLockTest = needs({ ...SETTLED_CLEANER, instances: 2 }, "checkLock", "noOrphan")
  run withoutOwnerCheckTest = needs({ ...SETTLED_CLEANER, instances: 2 }, "ownerCheck", "noOrphan")

  // What `lockedTest` visits, for the replay.

  var graph: Graph[World]

  run listenerGraph = graph' = chart(initial(LOCKED), w => successors(LOCKED, w), w => literal(w))
}
