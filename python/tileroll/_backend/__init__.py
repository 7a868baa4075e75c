"""The back end for `torch.compile`. docs/compile.md describes the way of a graph through these modules."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._subclasses.fake_tensor import unset_fake_temporarily

from .. import _core
from .assembly import Assembly, in_runs
from .channels import use_channels_last
from .classify import classify
from .decompositions import decompositions
from .fusion import find_clusters
from .graph import Symbols, read_graph
from .lists import Step, find_steps
from .report import Report
from .run import Options


@contextmanager
def _showing_faults(module: fx.GraphModule, faults: type[Exception]) -> Iterator[None]:
    try:
        yield
    except _core.EnvironmentError:
        raise
    except faults as error:
        graph = module.print_readable(print_output=False, include_stride=True, include_device=True)
        raise RuntimeError(f"a fault of tileroll: {error!r}\nPlease report it with this graph:\n\n{graph}") from error


def _plan(module: fx.GraphModule) -> tuple[list[Step], Symbols]:
    ops = read_graph(module.graph)
    symbols = Symbols(ops)
    return find_steps(find_clusters(classify(ops, symbols), symbols)), symbols


def compile_graph(module: fx.GraphModule, options: Options) -> Callable[[list[Any]], Any]:
    """Of ATen operators, with a fake value at each node. The result takes the inputs in a list, which it empties."""
    with _showing_faults(module, Exception), unset_fake_temporarily():
        steps, symbols = _plan(module)
        assembly = Assembly(module, in_runs(steps), symbols, options)
        assembly.compile_kernels()
    forward = assembly.module.forward

    def run(inputs: list[Any]) -> Any:
        try:
            return forward(inputs)
        except _core.Error:
            with _showing_faults(module, _core.Error):
                raise

    run._boxed_call = True  # type: ignore[attr-defined]
    return run


def compilers(options: Options, report: Report | None = None) -> dict[str, Any]:
    """AOTAutograd's arguments."""

    def note(role: str, module: fx.GraphModule) -> None:
        if report is not None:
            report._add(role, _plan(module)[0])

    def for_inference(module: fx.GraphModule, _: Any) -> Any:
        use_channels_last(module)
        note("inference", module)
        return compile_graph(module, options)

    def partition(joint: fx.GraphModule, inputs: Any, **keywords: Any) -> tuple[fx.GraphModule, fx.GraphModule]:
        use_channels_last(joint)
        forward, backward = min_cut_rematerialization_partition(joint, inputs, **keywords)
        note("forward", forward)
        note("backward", backward)
        return forward, backward

    return {
        "fw_compiler": lambda module, _: compile_graph(module, options),
        "inference_compiler": for_inference,
        "partition_fn": partition,
        "decompositions": decompositions(),
        "keep_inference_input_mutations": True,
    }


def compile_module(
    module: fx.GraphModule, inputs: Sequence[Any], options: Mapping[str, str] | None, report: Report | None = None
) -> Any:
    if unknown := (options or {}).keys() - set(Options._fields):
        raise _core.Error(f"the back end has no option {min(unknown)!r}; it has 'target' and 'arch'")
    return aot_autograd(**compilers(Options(**options or {}), report))(module, inputs)


def tileroll(module: fx.GraphModule, inputs: Sequence[Any], options: Any = None, mode: str | None = None) -> Any:
    """What `torch.compile` calls. Inductor's modes mean nothing here."""
    return compile_module(module, inputs, options)


def explain(function: Callable[..., Any], arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Report:
    report = Report()
    # Each report is another back end to Dynamo, and must not count against the model's own recompilations.
    limit = torch._dynamo.config.accumulated_recompile_limit
    with torch._dynamo.config.patch(recompile_limit=limit):
        compiled = torch.compile(function, backend=lambda module, inputs: compile_module(module, inputs, None, report))
        compiled(*arguments, **keywords)
    return report
