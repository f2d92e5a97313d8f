/// Exhaustive checking in Quint itself: breadth-first search, folded to a fixed point.
module explore {
  type Move[s] = { who: str, name: str, result: str, after: s }

  /// The evaluator copies and rehashes a record each time a set takes it, but not a variant.
  type Box[a] = Boxed(a)

  type Trail = List[(str, str, str)]

  type Verdict = {
    states: int,
    steps: int,
    closed: bool,          // every reachable state was expanded
    broken: str -> Trail,  // each property that fails, with a shortest way to make it fail
  }

  /// A search that has not closed by then says so, and its check fails.
  pure val MAX_DEPTH = 200

  /// Visits every state that `movesOf` reaches from `starts`, or stops once `hunted` is broken.
  ///
  /// - `key` maps equivalent states to one value.
  /// - `stepBreaks` and `stateBreaks` name the properties that a step or a state violates.
  /// - `goal` is broken if, from some state, no steps that are `helpful` lead to one that is `done`.
  pure def search(
    starts: List[s], movesOf: s => List[Move[s]], key: s => k,
    stepBreaks: Move[s] => List[str], stateBreaks: s => List[str],
    goal: str, helpful: (s, Move[s]) => bool, done: s => bool,
    hunted: str,
  ): Verdict = {
    val first = range(0, starts.length()).foldl(Map(), (m, n) => m.put(Boxed(key(starts[n])), (starts[n], [])))
    val start = { seen: first.keys(), frontier: first, steps: 0, broken: Map(), undone: [] }
    val end = range(0, MAX_DEPTH).foldl(start, (level, _) =>
      if (level.frontier == Map() or level.broken.keys().contains(hunted)) level
      else {
        val deeper = level.frontier.keys().fold({ ...level, frontier: Map() }, (found, here) => {
          val state = level.frontier.get(here)._1
          val trail = level.frontier.get(here)._2
          val moves = movesOf(state).foldl([], (list, m) => list.append((m, Boxed(key(m.after)))))
          def via(m: Move[s]): Trail = trail.append((m.who, m.name, m.result))
          {
            seen: found.seen,
            frontier: moves.foldl(found.frontier, (f, m) =>
              if (found.seen.contains(m._2)) f else f.put(m._2, (m._1.after, via(m._1)))),
            steps: found.steps + moves.length(),
            broken: moves.foldl(
              stateBreaks(state).foldl(found.broken, (b, name) => b.blame(name, trail)),
              (b, m) => stepBreaks(m._1).foldl(b, (more, name) => more.blame(name, via(m._1)))),
            undone: if (done(state)) found.undone else found.undone.append(
              (here, moves.foldl([], (exits, m) => if (helpful(state, m._1)) exits.append(m._2) else exits), trail)),
          }
        })
        { ...deeper, seen: deeper.seen.union(deeper.frontier.keys()) }
      })
    val closed = end.frontier == Map()
    val wedged = if (closed) trapped(end.undone) else []
    {
      states: end.seen.size(), steps: end.steps, closed: closed,
      broken: if (wedged == []) end.broken else end.broken.put(goal, wedged.head()._3),
    }
  }

  /// States are numbered from 0 in the order of `nodes`, and the first `starts` of them are initial.
  type Graph[s] = {
    starts: int,
    nodes: List[{ state: s, steps: List[{ who: str, name: str, result: str, target: int }] }],
  }

  /// Every state and step that `search` would visit. `make graph-MODEL` writes out each run of
  /// `MODEL_check.qnt` whose name ends in `Graph`, which assigns this to a variable `graph`. If the
  /// search does not close, some targets are beyond the last node.
  pure def chart(starts: List[s], movesOf: s => List[Move[s]], key: s => k): Graph[s] = {
    val first = range(0, starts.length()).foldl(Map(), (m, n) => m.put(Boxed(key(starts[n])), n))
    val end = range(0, MAX_DEPTH).foldl({ numbers: first, frontier: starts, nodes: [] }, (level, _) =>
      if (level.frontier == []) level
      else {
        val seen = level.numbers.keys()
        val count = level.nodes.length() + level.frontier.length()
        val exits = level.frontier.foldl([], (list, state) =>
          list.append((state, movesOf(state).foldl([], (moves, m) => moves.append((m, Boxed(key(m.after))))))))
        val fresh = exits.foldl(Map(), (found, node) => node._2.foldl(found, (f, m) =>
          if (seen.contains(m._2)) f else f.put(m._2, m._1.after)))
        val deeper = fresh.keys().fold({ numbers: level.numbers, frontier: [] }, (d, there) =>
          { numbers: d.numbers.put(there, count + d.frontier.length()), frontier: d.frontier.append(fresh.get(there)) })
        {
          numbers: deeper.numbers, frontier: deeper.frontier,
          nodes: exits.foldl(level.nodes, (nodes, node) => nodes.append({
            state: node._1,
            steps: node._2.foldl([], (steps, m) =>
              steps.append({ who: m._1.who, name: m._1.name, result: m._1.result, target: deeper.numbers.get(m._2) })),
          })),
        }
      })
    { starts: starts.length(), nodes: end.nodes }
  }

  pure def blame(broken: str -> Trail, name: str, trail: Trail): str -> Trail =
    if (broken.keys().contains(name)) broken else broken.put(name, trail)

  /// Drops every state with an exit to a state outside the list, until no more can be dropped.
  /// Too few rounds would leave too many, so the bound can fail a check but not pass one.
  pure def trapped(undone: List[(k, List[k], Trail)]): List[(k, List[k], Trail)] =
    range(0, MAX_DEPTH).foldl((undone, false), (round, _) =>
      if (round._2) round
      else {
        val inside = round._1.foldl(Map(), (m, node) => m.put(node._1, true)).keys()
        val rest = round._1.select(node => node._2.foldl(true, (stays, exit) => stays and inside.contains(exit)))
        (rest, rest.length() == round._1.length())
      })._1

  /// A list with its order forgotten: the key of a state whose instances are interchangeable.
  pure def bag(list: List[a]): Set[Box[(a, int)]] =
    list.indices().map(i => Boxed((list[i], list.slice(0, i).select(x => x == list[i]).length())))

  /// The evaluator's hash ignores a variant's tag, so states that differ only in a program counter
  /// would all collide. Keys therefore carry the counter's number as well.
  pure def numbered(list: List[a]): a -> int = list.indices().map(i => (list[i], i)).setToMap()

  /// Where `who` can be after the named moves, none of them an injected fault.
  pure def follow(origin: s, movesOf: s => List[Move[s]], who: str, names: List[str]): List[s] =
    names.foldl([origin], (states, name) => states.foldl([], (ends, state) => movesOf(state).foldl(ends, (more, m) =>
      if (m.who == who and m.name == name and m.result != "fault") more.append(m.after) else more)))

  pure def unless(holds: bool, name: str): List[str] = if (holds) [] else [name]

  /// Prints `value`, and is true.
  pure def show(title: str, value: a): bool = [q::debug(title, value)].length() == 1

  /// The search closed, and exactly the properties in `lost` fail. If not, prints how they fail.
  pure def losesOnly(title: str, lost: Set[str], v: Verdict): bool =
    if (v.closed and v.broken.keys() == lost) show(title, { states: v.states, steps: v.steps, loses: lost })
    else not(show(title, v))

  /// The search found a counterexample to `property`.
  pure def refutes(safeguard: str, property: str, v: Verdict): bool =
    if (not(v.broken.keys().contains(property))) not(show(safeguard, v))
    else show("without", (safeguard, property, { steps: v.broken.get(property).length() }))
}

/// The search, on graphs whose answers are known.
module explore_check {
  import explore.*

  pure def edge(name: str, n: int): Move[int] = { who: "", name: name, result: "", after: n }

  /// A ring of `nodes` states from 0, with a short cut from 1 to 7. State 8 is bad, and 0 is the goal.
  pure def ring(nodes: int, helpful: Move[int] => bool): Verdict = search(
    [0], n => [edge("on", (n + 1) % nodes)].concat(if (n == 1) [edge("cut", 7)] else []), n => n,
    m => unless(m.name != "cut", "noCut"), n => unless(n != 8, "not8"), "home", (_, m) => helpful(m), n => n == 0, "")

  run countsAndFindsShortestTest = {
    val v = ring(10, _ => true)
    v.closed and v.states == 10 and v.steps == 11 and v.broken.keys() == Set("noCut", "not8")
      and v.broken.get("not8") == [("", "on", ""), ("", "cut", ""), ("", "on", "")]
  }

  run findsTrapTest = ring(10, m => m.after != 5).broken.get("home").length() == 2

  run admitsNotClosingTest = not(ring(2 * MAX_DEPTH, _ => true).closed)

  run chartsEveryStepTest = {
    val g = chart([5], n => [edge("stay", n), edge("on", 5 + (n + 2) % 3)], n => n)
    g.starts == 1 and g.nodes.foldl([], (list, node) => list.append((node.state, node.steps[0].target, node.steps[1].target)))
      == [(5, 0, 1), (6, 1, 2), (7, 2, 0)]
  }

  run bagForgetsOnlyOrderTest = bag([1, 2, 1]) == bag([2, 1, 1]) and bag([1, 2, 1]) != bag([1, 2, 2])
}
