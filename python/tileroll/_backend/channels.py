"""Has the vendors' convolutions work on channels-last tensors, which spares them a reordering before and after."""

import operator
from typing import Any

import torch
from torch import fx
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import detect_fake_mode

from .graph import Symbols, leaves, read_graph
from .sizes import Layout
from .vendors import why_vendor_is_faster

aten = torch.ops.aten
_IMAGES = {aten.convolution.default: 2, aten.convolution_backward.default: 3}


def _is_worthwhile(graph: fx.Graph) -> bool:
    if not any(node.target in _IMAGES for node in graph.nodes):
        return False
    ops = read_graph(graph)
    symbols = Symbols(ops)
    # Whatever else the graph holds may depend on strides, or on sizes that tracing it again would name anew.
    is_plain = (
        all(
            node.target is operator.getitem
            or isinstance(node.meta.get("val"), torch.SymInt | torch.SymBool)
            or (getattr(node.target, "namespace", "") in ("aten", "prims") and "as_strided" not in str(node.target))
            for node in graph.nodes
            if node.op == "call_function" and not (node.meta.get("val") is None and node.target is operator.getitem)
        )
        and symbols.hints.keys() == symbols.sources.keys()
    )
    convolutions = [op for op in ops if op.name == "convolution" and op.tensor.rank == 4]
    return is_plain and sum(bool(why_vendor_is_faster(op, symbols)) for op in convolutions) > 1


def _values(arguments: Any) -> Any:
    return fx.node.map_arg(arguments, lambda node: node.meta["val"])


def _insert(before: fx.Node, target: Any, *arguments: Any, **keywords: Any) -> fx.Node:
    with before.graph.inserting_before(before):
        node = before.graph.call_function(target, arguments, keywords)
    origin = arguments[0].meta
    node.meta = {key: origin[key] for key in ("partitioner_tag",) if key in origin}
    node.meta["val"] = target(*_values(arguments), **keywords)
    return node


def _restrided(node: fx.Node, before: fx.Node, wanted: torch.Tensor) -> fx.Node:
    order = Layout.of(wanted).dense_order()
    if order is None or Layout.of(node.meta["val"]).is_like(Layout.of(wanted)):
        return node
    copy = _insert(before, aten.clone.default, _insert(before, aten.permute.default, node, order), **_CONTIGUOUS)
    return _insert(before, aten.permute.default, copy, [order.index(axis) for axis in range(len(order))])


_CONTIGUOUS = {"memory_format": torch.contiguous_format}


def use_channels_last(module: fx.GraphModule) -> None:
    """The graph's outputs keep their strides."""
    graph = module.graph
    if not _is_worthwhile(graph):
        return
    traced = {node: node.meta.get("val") for node in graph.nodes}
    copies: dict[fx.Node, fx.Node] = {}
    changed: set[fx.Node] = set()
    fake_mode = detect_fake_mode([each for value in traced.values() for each in leaves(value)])
    assert fake_mode is not None
    with fake_mode, enable_python_dispatcher(), torch.no_grad():
        for node in list(traced):
            if node.target in _IMAGES and node.args[0].meta["val"].ndim == 4:
                for place, image in enumerate(node.args[: _IMAGES[node.target]]):
                    if image not in copies and not image.meta["val"].is_contiguous(memory_format=torch.channels_last):
                        copies[image] = _insert(node, aten.clone.default, image, memory_format=torch.channels_last)
                    node.update_arg(place, copies.get(image, image))
            elif changed.isdisjoint(node.all_input_nodes):
                continue
            if node.op == "output":
                for result in changed.intersection(node.all_input_nodes):
                    if isinstance(traced[result], torch.Tensor):
                        node.replace_input_with(result, _restrided(result, node, traced[result]))
                continue
            if node.target in (aten.view.default, aten._unsafe_view.default):
                node.update_arg(0, _restrided(node.args[0], node, traced[node.args[0]]))
            node.meta["val"] = node.target(*_values(node.args), **_values(node.kwargs))
            node.meta.pop("tensor_meta", None)
            changed.add(node)
    module.recompile()
