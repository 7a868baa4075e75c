"""Groups ops into clusters, each of which becomes one program.

Every op gets a level: that of its operands if it can fuse with them, and otherwise the next. A cluster is what is
connected within a level, so no cluster waits for itself, and those of one level are independent.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from .classify import MANY, has_effects
from .graph import Kind, Op, Symbols, leaves
from .operators import POINTWISE, REDUCTIONS

# Longer chains are cut, so that a program's size stays bounded.
_LONGEST_CHAIN = 48
# These cost less to repeat, for each element that they are broadcast to, than to launch.
_CHEAP = {
    "add",
    "sub",
    "mul",
    "neg",
    "_to_copy",
    "where",
    "eq",
    "ne",
    "lt",
    "le",
    "gt",
    "ge",
    "bitwise_and",
    "bitwise_not",
}


@dataclass(eq=False)
class Cluster:
    """Also stands for one op that no kernel computes."""

    level: int
    ops: list[Op]
    needs: set["Cluster"] = field(default_factory=set)
    # Those whose results are needed outside it.
    stored: list[Op] = field(default_factory=list)

    @property
    def is_kernel(self) -> bool:
        return self.ops[0].is_computed

    @property
    def heavy(self) -> list[str]:
        return [op.name for op in self.ops if op.kind is Kind.HEAVY and op.name != "getitem"]

    @property
    def written(self) -> set[Op]:
        return {op.operands[0] for op in self.ops if op.name == "copy_"}

    def has(self, name: str) -> bool:
        return any(op.name == name for op in self.ops)


def _symbol_sources(op: Op, symbols: Symbols) -> set[Op]:
    """The ops that give its sizes, where those depend on the data."""
    if not symbols.late:
        return set()
    found = {symbols.sources[symbol][0] for symbol in op.symbols() & symbols.late}
    for operand in op.operands:
        found |= _symbol_sources(operand, symbols) if operand.kind in (Kind.VIEW, Kind.INLINE) else set()
    return found - {op}


def _reduces_columns(op: Op) -> bool:
    """Such as the gradient of a bias. It shares no loop with work along the rows, and alone it shares a kernel."""
    if op.name not in REDUCTIONS or not op.arguments.get("dim"):
        return False
    terms = op.operands[0].tensor
    innermost = [axis for axis in terms.in_memory_order()[1] if terms.shape[axis] != 1][-1:]
    return not {axis % max(terms.rank, 1) for axis in leaves(op.arguments["dim"])}.issuperset(innermost)


def _is_spread(source: Op, op: Op, symbols: Symbols) -> bool:
    if not (source.layout and op.layout):
        return False
    small, large = ((each.tensor.rank > 0) * symbols.typical(each.tensor.count) for each in (source, op))
    return op.name in POINTWISE and small < large


def _dependences(ops: list[Op], symbols: Symbols) -> dict[Op, dict[Op, bool]]:
    """For each op, what must not come after it, and whether that may be in its cluster."""
    sources = {op: op.sources() for op in ops}
    readers: dict[Op, list[Op]] = defaultdict(list)
    for op in ops:
        for source in sources[op]:
            readers[source].append(op)
    totals: set[Op] = set()
    for op in ops:
        is_derived = (op.name in POINTWISE or op.name == "getitem") and not totals.isdisjoint(sources[op])
        if op.kind is Kind.LIGHT and (op.name in REDUCTIONS or is_derived) and not _reduces_columns(op):
            totals.add(op)

    def fuses(source: Op, op: Op) -> bool:
        if not (source.is_computed and op.is_computed) or source.home:
            return False
        if op.name == "getitem" or (op.name == "copy_" and op.operands[-1] is source):
            return True
        # What is broadcast, such as a table of cosines, would tie unrelated work together. A row's total belongs to it.
        is_spread = _is_spread(source, op, symbols) and source not in totals
        is_apart = is_spread or len(readers[source]) >= MANY or _reduces_columns(op)
        return source.kind is op.kind is Kind.LIGHT and not is_apart

    result: dict[Op, dict[Op, bool]] = {}
    read_since: dict[Op, list[tuple[Op, Op]]] = defaultdict(list)
    last_write: dict[Op, Op] = {}
    last_effect = None
    for op in ops:
        needs = result[op] = {source: fuses(source, op) for source in sources[op]}
        needs.update(dict.fromkeys(_symbol_sources(op, symbols), False))
        for source in sources[op]:
            if source.owner in last_write:
                needs[last_write[source.owner]] = False
            read_since[source.owner].append((op, source))
        for written in ([op.operands[0]] if op.is_computed else op.operands) if op.is_mutating else ():
            for reader, through in read_since.pop(written.owner, []):
                if reader is not op:
                    is_direct = op.is_computed and through is written and reader.is_computed
                    needs[reader] = is_direct and needs.get(reader, reader.kind is Kind.LIGHT and not reader.home)
            last_write[written.owner] = op
        if op.kind is Kind.TORCH and has_effects(op):
            needs.update({last_effect: False} if last_effect else {})
            last_effect = op
    result[ops[-1]].update(dict.fromkeys(last_write.values(), False))
    return result


def _levels(ops: list[Op], needs: dict[Op, dict[Op, bool]]) -> dict[Op, int]:
    levels: dict[Op, int] = {}
    chains: dict[Op, int] = {}
    # A backward pass computes some values again. Done early, they would take the memory that this was to save.
    follows_gradient = {op for op in ops if op.node.op == "placeholder" and op.node.name.startswith("tangents")}
    reached = 0
    for op in ops:
        level = max((levels[need] + (not fuses) for need, fuses in needs[op].items()), default=1)
        if not follows_gradient.isdisjoint(needs[op]):
            follows_gradient.add(op)
            reached = max(reached, level)
        elif op.name != "getitem":
            level = 0 if op.node.op in ("placeholder", "get_attr") else max(level, reached)
        chains[op] = 1 + max((chains[need] for need in needs[op] if levels[need] == level), default=0)
        if chains[op] > _LONGEST_CHAIN and op.name not in ("getitem", "copy_"):
            level, chains[op] = level + 1, 1
        levels[op] = level
    return levels


def _can_sink(cluster: Cluster, user: Cluster, symbols: Symbols) -> bool:
    """Whether a cluster may move into its only user. Products and a softmax between them are attention."""
    if not (cluster.is_kernel and user.is_kernel) or len(cluster.ops) + len(user.ops) > 2 * _LONGEST_CHAIN:
        return False
    if any(op.home and op.name != "copy_" for op in cluster.ops) or len(user.needs) >= 2 * MANY:
        return False
    # Whatever follows a write must stay in a later launch.
    if written := cluster.written:
        sources = (source for op in user.ops for source in op.sources())
        if user.heavy or any(source.name == "copy_" or source.owner in written for source in sources):
            return False
    if not cluster.heavy:
        is_spread = any(
            _is_spread(each, op, symbols) for op in user.ops for each in op.sources() if each in cluster.ops
        )
        if is_spread and not all(op.name in _CHEAP for op in cluster.ops):
            return False
        return not user.heavy or (user.heavy == ["bmm"] and cluster.has("_softmax"))
    feeds_light = any(op.kind is Kind.LIGHT and cluster.ops[0] in op.sources() for op in user.ops)
    return cluster.heavy == user.heavy == ["bmm"] and user.has("_softmax") and feeds_light


def find_clusters(ops: list[Op], symbols: Symbols) -> list[Cluster]:
    """In an order in which they can run."""
    ops = [op for op in ops if op.kind not in (Kind.VIEW, Kind.INLINE)]
    needs = _dependences(ops, symbols)
    levels = _levels(ops, needs)
    cluster_of = {op: Cluster(levels[op], [op]) for op in ops}

    def merge(cluster: Cluster, into: Cluster) -> None:
        into.ops += cluster.ops
        cluster_of.update(dict.fromkeys(cluster.ops, into))

    for op in ops:
        for need in needs[op]:
            if levels[need] == levels[op] and cluster_of[need] is not cluster_of[op]:
                merge(*sorted((cluster_of[need], cluster_of[op]), key=lambda each: len(each.ops)))

    def clusters() -> list[Cluster]:
        found = sorted(dict.fromkeys(cluster_of[op] for op in ops), key=lambda each: each.level)
        for cluster in found:
            cluster.needs = {cluster_of[need] for op in cluster.ops for need in needs[op]} - {cluster}
        return found

    users: dict[Op, list[Op]] = defaultdict(list)
    for op in ops:
        for need in needs[op]:
            users[need].append(op)
    for cluster in reversed(clusters()):
        # A write to an input has to happen before the graph ends, wherever it is.
        waiting = (user for op in cluster.ops for user in users[op] if op.name != "copy_" or user is not ops[-1])
        outside = {cluster_of[user] for user in waiting} - {cluster}
        if len(outside) == 1 and _can_sink(cluster, user := outside.pop(), symbols):
            merge(cluster, user)

    order = {op: place for place, op in enumerate(ops)}
    result = clusters()
    for cluster in result:
        cluster.ops.sort(key=order.__getitem__)
        for op in cluster.ops if cluster.is_kernel else ():
            readers = [user for user in users[op] if cluster_of[user] is not cluster and op in user.sources()]
            if op.home or readers:
                cluster.stored.append(op)
        _store_updates_once(cluster, users)
    return result


def _store_updates_once(cluster: Cluster, users: dict[Op, list[Op]]) -> None:
    """Later kernels read an input's new value from the input, so that an append to a cache copies nothing."""
    for write in [op for op in cluster.stored if op.name == "copy_"]:
        target, value = write.operands[0], write.operands[-1]
        is_only_write = sum(user.name.endswith("_") for user in target.users) == 1
        is_alike = value.tensor.dtype == target.tensor.dtype and value.tensor.is_like(target.tensor)
        is_private = all(user.is_computed for user in users[value])
        if value in cluster.stored and not value.home and is_only_write and is_alike and is_private:
            value.home = write.home
            cluster.stored.remove(value)
