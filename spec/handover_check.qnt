/// Every reachable state of a handover: as it is, in each odd scene, and with each check off.
module handover_check {
  import explore.* from "./explore"
  import world.* from "./world"
  import system.* from "./system"
  import handover.* from "./handover"

  pure val PC_NUMBER = numbered(PCS)
  pure val STAGE_NUMBER = numbered(STAGES)

  pure def key(h: Handover): (Handover, List[int]) =
    (h, h.world.instances.foldl([STAGE_NUMBER.get(h.holder), STAGE_NUMBER.get(h.heir)], (list, x) => list.append(PC_NUMBER.get(x.pc))))

  /// `served`: from every state, somebody comes to serve with no further mishap.
  pure def visit(s: Scene, hunted: str): Verdict = search(
    [start(s)], h => moves(s, h), h => key(h),
    m => unless(m.result != "bound", "noOrphan")
      .concat(unless(m.result != "file", "nothingElseHarmed"))
      .concat(unless(bornReachable(m), "bornReachable")),
    h => unless(oneOwner(h.world), "oneOwner")
      .concat(unless(oneServer(h.world), "oneServer"))
      .concat(unless(progress(s.config, h.world), "progress"))
      .concat(unless(ownerKeepsPath(h.world), "ownerKeepsPath"))
      .concat(unless(noPermissionWindow(asAsked(s, h)), "noPermissionWindow"))
      .concat(unless(connectable(h), "connectable"))
      .concat(unless(noLostConnection(h), "noLostConnection"))
      .concat(unless(noDeadEnd(h), "noDeadEnd"))
      .concat(unless(givesOnlyToItsUser(s, h), "givesOnlyToItsUser"))
      .concat(unless(takesOnlyFromItsUser(s, h), "takesOnlyFromItsUser"))
      .concat(unless(spareAtPath(s, h), "spareAtPath"))
      .concat(unless(peerIsServer(h), "peerIsServer")),
    "served", (_, m) => m.name != "crash" and m.result != "fault" and m.who != "cleaner",
    h => h.world.count(x => x.pc == Serving) > 0, hunted)

  pure def loses(title: str, s: Scene, lost: Set[str]): bool = losesOnly(title, lost, visit(s, ""))

  pure def needs(s: Scene, safeguard: str, property: str): bool =
    refutes(safeguard, property, visit({ ...s, config: { ...s.config, off: s.config.off.union(Set(safeguard)) } }, property))

  pure val JUNK = { ...ORDINARY, junk: true }
  pure val OTHER_ACCESS = { ...ORDINARY, sameAccess: false }
  pure val OTHER_USER = { ...ORDINARY, sameUser: false }
  /// Another user's holder that sends its socket regardless.
  pure val ROGUE = { ...OTHER_USER, config: LOCKED.without("heirUser") }
  pure val SOCKET_CLEANER = { ...ORDINARY, config: { ...SETTLED_CLEANER, cleaner: Set("socket") } }
  pure val HASTY_CLEANER = { ...ORDINARY, config: { ...SOCKET_CLEANER.config, anyTime: true } }
  pure val LOCK_CLEANER = { ...ORDINARY, config: { ...SETTLED_CLEANER, cleaner: Set("lock") } }

  /// Junk is optional, so this covers the ordinary scene too.
  run handoverTest = loses("handover", JUNK, Set())
  run otherAccessTest = loses("handover, other access", OTHER_ACCESS, Set())
  run otherUserTest = loses("handover, other user", OTHER_USER, Set())
  run rogueTest = loses("handover, other user who sends anyway", ROGUE, Set("givesOnlyToItsUser"))

  // A cleaner costs what it costs without a handover, and no more.

  run socketCleanerTest = loses("handover, cleaner of sockets at any time", HASTY_CLEANER, Set("ownerKeepsPath"))
  run settledSocketCleanerTest = loses("handover, settled cleaner of sockets", SOCKET_CLEANER, Set("ownerKeepsPath"))
  run lockCleanerTest = loses("handover, settled cleaner of lock files", LOCK_CLEANER, Set("oneOwner"))
  run cleanerDeep = loses("handover, settled cleaner of both", { ...ORDINARY, config: SETTLED_CLEANER },
    Set("oneOwner", "oneServer", "ownerKeepsPath"))

  run withoutHeartbeatTest = needs(ORDINARY, "heartbeat", "noDeadEnd")
  run withoutHeirUserTest = needs(OTHER_USER, "heirUser", "givesOnlyToItsUser")
  run withoutKeepNameTest = needs(ORDINARY, "keepName", "connectable") and needs(ORDINARY, "keepName", "noLostConnection")
  run withoutOutOfTurnTest = needs(ORDINARY, "outOfTurn", "served")
  run withoutLockFirstTest = needs(ORDINARY, "lockFirst", "oneServer")
  run withoutSenderUserTest = needs(ROGUE, "senderUser", "takesOnlyFromItsUser")
  run withoutBoundHereTest = needs(JUNK, "boundHere", "ownerKeepsPath")
  run withoutSameLockTest = needs(LOCK_CLEANER, "sameLock", "oneServer")
  run withoutCheckOfferTest = needs(SOCKET_CLEANER, "checkOffer", "spareAtPath")
  run withoutCheckSpareTest = needs(HASTY_CLEANER, "checkSpare", "bornReachable")
  run withoutListenAgainTest = needs(ORDINARY, "listenAgain", "peerIsServer")
  run withoutAccessTest = needs(OTHER_ACCESS, "access", "noPermissionWindow")

  // For the replay: the ordinary scene, and the odd ones that one user can stage, without C to keep them small.

  var graph: Graph[Handover]

  pure def charted(s: Scene): Graph[Handover] = chart([start(s)], h => moves(s, h), h => key(h))

  run handoverGraph = graph' = charted(ORDINARY)
  run junkGraph = graph' = charted({ ...JUNK, rival: false })
  run otherAccessGraph = graph' = charted({ ...OTHER_ACCESS, rival: false })
  run socketCleanerGraph = graph' = charted({ ...HASTY_CLEANER, rival: false })
}
