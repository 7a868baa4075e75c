"""Runs PyTorch's own operator samples through the back end, forward and backward, and compares with eager.

python python/tests/operator_samples.py [--samples N] [--types f32,bf16,i64] [--part 1/2] [--dynamic] [NAME ...]
"""

import argparse
import random
import re
import sys
import types
import unittest
import warnings

import torch
from tileroll import _backend
from torch.utils import _pytree as pytree

TYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "i64": torch.int64}
TOLERANCES = {torch.bfloat16: 2e-2, torch.float16: 3e-3}
# These families are not expected to run as generated kernels.
LIBRARY_WORK = re.compile(
    r"linalg\.|fft\.|special\.|sparse|stft|svd|pca_|cholesky|^lu|qr$|geqrf|pinverse|triangular_solve|logdet|matrix_exp"
    r"|gamma|erfinv|^i0"
)
# The results hold whatever the memory held.
UNINITIALISED = re.compile(r"empty|resize")
# Which of equal elements these pick is not defined. So their places are not compared, nor their gradients in bf16.
BREAKS_TIES = ("sort", "topk", "msort")


def operators():
    # PyTorch's test helpers import it for a base class alone.
    sys.modules.setdefault("expecttest", types.SimpleNamespace(TestCase=unittest.TestCase))
    from torch.testing._internal.common_methods_invocations import op_db

    return {op.full_name: op for op in op_db}


def is_tensor(value):
    return isinstance(value, torch.Tensor)


def outcome(function, sample, widen=False):
    """The results, the inputs afterwards, and their gradients."""

    def fresh(value):
        if not is_tensor(value) or value.layout != torch.strided:
            return value
        whole = value.detach().as_strided([value.untyped_storage().nbytes() // value.element_size()], [1], 0)
        whole = whole.double() if widen and value.is_floating_point() else whole.clone()
        return (
            whole.as_strided(value.shape, value.stride(), value.storage_offset())
            .detach()
            .requires_grad_(value.requires_grad)
        )

    arguments, keywords = pytree.tree_map(fresh, ((sample.input, *sample.args), sample.kwargs))
    torch.manual_seed(0)
    results = pytree.tree_leaves(function(*arguments, **keywords))
    inputs = [each for each in pytree.tree_leaves((arguments, keywords)) if is_tensor(each)]
    ends = [each for each in results if is_tensor(each) and each.requires_grad and each.layout == torch.strided]
    starts = [each for each in inputs if each.requires_grad]
    if not (ends and starts):
        return results, inputs
    weights = [(torch.arange(each.numel()) % 5 / 2 - 0.75).view(each.shape).to(each.dtype) for each in ends]
    gradients = torch.autograd.grad(ends, starts, weights, allow_unused=True)
    return results, [
        *inputs,
        *(torch.zeros_like(x) if g is None else g for x, g in zip(starts, gradients, strict=True)),
    ]


def difference(actual, expected, exact):
    """Empty if each element is near eager's, or near that of eager in f64."""
    if not is_tensor(expected):
        return "" if actual == expected or expected != expected else f"{actual} for {expected}"
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype}{list(actual.shape)} for {expected.dtype}{list(expected.shape)}"
    tolerance = TOLERANCES.get(expected.dtype, 1e-4) * (expected.is_floating_point() or expected.is_complex())
    wide = torch.complex128 if expected.is_complex() else torch.float64 if tolerance else expected.dtype
    actual, expected = (each.detach().to_dense().to(wide) for each in (actual, expected))
    scale = expected.abs().nan_to_num(0, 0, 0).mean().item() if tolerance and expected.numel() else 0
    right = torch.zeros(actual.shape, dtype=torch.bool)
    for reference in [expected, *([exact] if is_tensor(exact) and exact.shape == actual.shape else [])]:
        reference = reference.detach().to_dense().to(wide)
        right |= torch.isclose(actual, reference, tolerance, tolerance * max(scale, 0.1), equal_nan=True)
    return "" if right.all() else f"{actual[~right][:3].tolist()} for {expected[~right][:3].tolist()}"


def check(op, sample, dynamic=False):
    """What is wrong, and the operators that PyTorch ran. None if eager, or tracing with no back end, fails."""

    def function(*arguments, **keywords):
        results = op.op(*arguments, **keywords)
        is_open = op.name in BREAKS_TIES and isinstance(results, tuple) and not keywords.get("stable")
        return results[0] if is_open else results

    def compiled(backend, fullgraph):
        torch._dynamo.reset()
        return outcome(torch.compile(function, backend=backend, fullgraph=fullgraph, dynamic=dynamic), sample)

    def attempt(work, *arguments):
        try:
            return pytree.tree_leaves(work(*arguments))
        except Exception as error:
            return error

    def first_difference(actual):
        if isinstance(actual, Exception):
            return f"{type(actual).__name__}: {' '.join(str(actual).split())[:400]}"
        if UNINITIALISED.search(op.name):
            return ""
        found = "".join(difference(a, e, None) for a, e in zip(actual, expected, strict=True))
        if found and not isinstance(exact := attempt(outcome, function, sample, True), Exception):
            found = "".join(difference(*row) for row in zip(actual, expected, exact, strict=False))
        return found

    if isinstance(expected := attempt(outcome, function, sample), Exception):
        return None
    report = _backend.Report()

    def backend(module, inputs):
        return _backend.compile_module(module, inputs, None, report)

    actual = attempt(compiled, backend, True)
    in_pytorch = set()
    if isinstance(actual, torch._dynamo.exc.Unsupported | torch._dynamo.exc.UserError):
        actual, in_pytorch = attempt(compiled, backend, False), {"a graph break"}
    wrong = first_difference(actual)
    if wrong and first_difference(attempt(compiled, "aot_eager", not in_pytorch)):
        return None
    return wrong, in_pytorch | {f"{each.operator} ({each.reason})" for each in report.fallbacks}


def samples_of(op, dtype, count, seed):
    if not op.supports_dtype(dtype, "cpu"):
        return []
    torch.manual_seed(seed)
    wants_gradient = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
    wants_gradient &= not (op.name in BREAKS_TIES and dtype == torch.bfloat16)
    samples = list(op.sample_inputs("cpu", dtype, requires_grad=wants_gradient))
    return random.Random(f"{seed} {op.full_name} {dtype}").sample(samples, min(count, len(samples)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--samples", type=int, default=sys.maxsize, help="the most for each operator and type")
    parser.add_argument("--types", default=",".join(TYPES))
    parser.add_argument("--part", default="1/1")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--dynamic", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    part, parts = map(int, options.part.split("/"))
    checked = skipped = wrong = counted = generated = 0
    for name, op in list(operators().items())[part - 1 :: parts]:
        if options.names and name not in options.names:
            continue
        in_pytorch, before = set(), checked
        for kind in options.types.split(","):
            for sample in samples_of(op, TYPES[kind], options.samples, options.seed):
                if (result := check(op, sample, options.dynamic)) is None:
                    skipped += 1
                    continue
                checked += 1
                in_pytorch |= result[1]
                if result[0]:
                    wrong += 1
                    print(f"WRONG {name} {kind}: {result[0]}\n    {sample.summary()}", flush=True)
        if checked > before and not LIBRARY_WORK.search(name):
            counted += 1
            generated += not in_pytorch
            print(f"{name}: {', '.join(sorted(in_pytorch)) or 'generated'}", flush=True)
    print(f"{checked} samples, {wrong} wrong; {skipped} more fail in PyTorch itself, eagerly or when traced")
    print(f"{generated} of {counted} operators outside the libraries' families ran with no kernel of PyTorch's")
    return wrong > 0


if __name__ == "__main__":
    sys.exit(main())
