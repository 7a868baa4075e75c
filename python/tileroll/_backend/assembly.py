"""Puts runs of kernels and PyTorch's operators together as a new FX graph."""

import operator
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import fx

from .classify import is_empty, is_size_query
from .graph import Kind, Op, Symbols
from .lists import Step
from .run import Options, Run, places_of
from .sizes import Size, evaluator, size_of, symbols_in


def _device_of(step: Step) -> torch.device | None:
    return places_of(step)[0].layout.device if step.tapes else None


def in_runs(steps: list[Step]) -> list[list[Step]]:
    """Each run has all that is ready for one device's kernels, or for PyTorch, so that there are few of them."""
    step_of = {cluster: step for step in steps for cluster in step.clusters}
    devices = {step: _device_of(step) for step in steps}
    runs: list[list[Step]] = [[]]
    run_devices: list[torch.device | None] = [None]
    run_of: dict[Step, int] = {}
    for step in steps:
        needs = (step_of[need] for cluster in step.clusters for need in cluster.needs if need in step_of)
        first = max((run_of[need] for need in needs), default=0)
        op = step.clusters[0].ops[0]
        if op.node.op == "output":
            first = len(runs) - 1
        elif op.kind is Kind.JOIN:
            run_of[step] = first
            continue
        elif devices[step] and not step.clusters[0].heavy and len(runs) > 2:
            # Work that is ready early waits for its level, and takes no memory until then.
            first = max(first, len(runs) - 2)
        place = next((place for place in range(first, len(runs)) if run_devices[place] == devices[step]), len(runs))
        if place == len(runs):
            runs.append([])
            run_devices.append(devices[step])
        runs[place].append(step)
        run_of[step] = place
    return [run for run in runs if run]


class Assembly:
    def __init__(self, source: fx.GraphModule, runs: list[list[Step]], symbols: Symbols, options: Options) -> None:
        self._graph = fx.Graph()
        self._symbols, self._options = symbols, options
        self._nodes: dict[Op, fx.Node] = {}
        self._values: dict[Any, fx.Node] = {}
        self.runs: list[Run] = []

        # The inputs come in a list that is emptied, so that each can be freed after its last use.
        given = self._graph.placeholder("inputs")
        places = {node: place for place, node in enumerate(source.graph.find_nodes(op="placeholder"))}
        for op in (step.clusters[0].ops[0] for run in runs for step in run):
            if op.node in places:
                self._nodes[op] = self._graph.call_function(operator.getitem, (given, places[op.node]))
        self._graph.call_method("clear", (given,))

        last_run = {base: place for place, run in enumerate(runs) for step in run for base in self._bases_of(step)}
        for place, run in enumerate(runs):
            if run[0].tapes:
                self._add_run(run, {base for base, last in last_run.items() if last > place})
            else:
                for step in run:
                    self._node_of(step.clusters[0].ops[0])
        self.module = fx.GraphModule(source, self._graph)

    @staticmethod
    def _bases_of(step: Step) -> list[Op]:
        if step.tapes:
            return [base for base, _ in places_of(step)]
        return [source.home[0] if source.home else source for source in step.clusters[0].ops[0].sources()]

    def _add_run(self, steps: list[Step], needed_later: set[Op]) -> None:
        bases = dict.fromkeys(base for step in steps for base in self._bases_of(step))
        inputs = [base for base in bases if base in self._nodes]
        outputs = [base for base in bases if base not in self._nodes and base in needed_later]
        run = Run(steps, inputs, outputs, self._symbols, self._options)
        self.runs.append(run)
        results = self._graph.call_function(run, (*map(self._node_of, inputs), *map(self._value_of, run.symbols)))
        for place, op in enumerate(outputs):
            self._nodes[op] = self._graph.call_function(operator.getitem, (results, place))

    def _node_of(self, op: Op) -> fx.Node:
        if op not in self._nodes:
            self._nodes[op] = self._node_of(op.home[0]) if op.home else self._add(op)
        return self._nodes[op]

    def _add(self, op: Op) -> fx.Node:
        if op.kind is Kind.TORCH and not op.operands and is_size_query(op, self._symbols):
            return self._add_number(op.node)
        if op.kind is Kind.TORCH and not op.operands and is_empty(op):
            dtype, device, shape, strides, _ = op.tensor

            def empty(sizes: Sequence[int]) -> torch.Tensor:
                return torch.empty_strided(sizes[: len(shape)], sizes[len(shape) :], dtype=dtype, device=device)

            return self._add_sizes(empty, [*shape, *strides])
        operands = {operand.node: operand for operand in op.operands}

        def argument(node: fx.Node) -> fx.Node:
            return self._node_of(operands[node]) if node in operands else self._add_number(node)

        return self._graph.node_copy(op.node, argument)

    def _add_number(self, node: fx.Node) -> fx.Node:
        return self._add_sizes(operator.itemgetter(0), [size_of(node.meta["val"])])

    def _add_sizes(self, use: Callable[[Sequence[Any]], Any], sizes: list[Size]) -> fx.Node:
        symbols = sorted(symbols_in(sizes), key=str)
        evaluate = evaluator(symbols, sizes)

        def from_sizes(*values: Any) -> Any:
            return use(evaluate(*values))

        return self._graph.call_function(from_sizes, tuple(map(self._value_of, symbols)))

    def _value_of(self, symbol: Any) -> fx.Node:
        if symbol not in self._values:
            op, method, arguments = self._symbols.sources[symbol]
            node = self._node_of(op)
            self._values[symbol] = self._graph.call_method(method, (node, *arguments)) if method else node
        return self._values[symbol]

    def compile_kernels(self) -> None:
        """Side by side, the largest first. A kernel's other steps come last, since they would wait for its first."""
        jobs = [job for run in self.runs for job in run.compilations(self._symbols.hints)]
        firsts = {job.kernel: job for job in reversed(jobs)}
        jobs.sort(key=lambda job: (firsts[job.kernel] is not job, -job.size))
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(lambda job: job.start(), jobs))
