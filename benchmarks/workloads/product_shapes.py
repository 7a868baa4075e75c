"""Single products of every shape and type, beside the fastest way that PyTorch has for each. Only on the CPU."""

from collections.abc import Callable
from functools import partial
from typing import Any

import tileroll
import torch
import torch.nn.functional as F
from harness import Contest, Work, Workloads, bytes_of, compare, writes
from libraries import OneDnn, openblas_products
from results import Result
from settings import Settings
from torch import Tensor

_NAMES = {torch.float32: "f32", torch.bfloat16: "bf16", torch.int8: "i8", torch.uint8: "u8"}


def _race(name: str, settings: Settings, text: str, operations: int, **inputs: tuple[str, Tensor]) -> Contest:
    """Each input comes with the symbols of its shape."""
    declared = {key: f"{_NAMES[x.dtype]}[{shape}]" for key, (shape, x) in inputs.items()}
    tensors = {key: x for key, (_, x) in inputs.items()}
    plan = tileroll.compile(f"inputs: {declared}\ncompute: {text}\noutputs: [y]").plan(**tensors)
    return Contest(
        name, settings, plan, bytes_of(list(tensors.values()), plan()), operations, only_reads="row_by" in name
    )


def _against(contest: Contest, peer: str, work: Callable[[], Any], tolerance: float) -> Result:
    contest.add(peer, lambda: work, lambda run: compare(contest.ours(), run(), tolerance))
    return contest.run()


def _dense(name: str, settings: Settings, m: int, n: int, k: int) -> Result:
    a, b = settings.random(m, k) / k**0.5, settings.random(k, n)
    contest = _race(name, settings, "y = a @ b", 2 * m * n * k, a=("M, K", a), b=("K, N", b))
    theirs = torch.empty(m, n)
    check = writes([contest.ours()], [theirs], 1e-4)

    def onednn() -> Work:
        batch = OneDnn()
        batch.add_product(a, b, theirs)
        return batch

    contest.add("torch.mm", lambda: partial(torch.mm, a, b, out=theirs), check)
    contest.add("oneDNN", onednn, check)
    contest.add("OpenBLAS", partial(openblas_products, [(a, b, theirs)], torch.get_num_threads()), check)
    return contest.run()


def _batched(name: str, settings: Settings, count: int) -> Result:
    a, b = settings.random(count, 24, 32), settings.random(count, 32, 24)
    contest = _race(name, settings, "y = a @ b", 2 * a.numel() * 24, a=("B, M, K", a), b=("B, K, N", b))
    return _against(contest, "torch.bmm", partial(torch.bmm, a, b, out=torch.empty(count, 24, 24)), 1e-4)


def _linear(name: str, settings: Settings, dtype: torch.dtype, m: int, n: int, k: int) -> Result:
    x, w = settings.random(m, k, dtype=dtype) / k**0.5, settings.random(n, k, dtype=dtype)
    contest = _race(name, settings, "y = x @ w.T", 2 * m * n * k, x=("M, K", x), w=("N, K", w))
    return _against(contest, "F.linear", partial(F.linear, x, w), 2e-2)


def _gated(name: str, settings: Settings, m: int, n: int, k: int) -> Result:
    x, gate, up = settings.random(m, k) / k**0.5, settings.random(n, k), settings.random(n, k)
    text = "y = silu(x @ gate.T) * (x @ up.T)"
    contest = _race(name, settings, text, 4 * m * n * k, x=("M, K", x), gate=("N, K", gate), up=("N, K", up))
    return _against(contest, "eager", lambda: F.silu(F.linear(x, gate)) * F.linear(x, up), 1e-3)


def _integers(name: str, settings: Settings, side: int) -> Result:
    a, b = (torch.randint(-128, 128, (side, side), dtype=torch.int8) for _ in "ab")
    contest = _race(name, settings, "y = a @ b.T", 2 * side**3, a=("M, K", a), b=("N, K", b))
    return _against(contest, "torch._int_mm", partial(torch._int_mm, a, b.T), 0)


def _eight_bits(name: str, settings: Settings, n: int, k: int) -> Result:
    x, scale = settings.random(1, k, dtype=torch.bfloat16), torch.full((n,), 0.01 / k**0.5, dtype=torch.bfloat16)
    w = torch.randint(-128, 128, (n, k), dtype=torch.int8)
    text = "y = x @ w.to(bf16).T * scale"
    contest = _race(name, settings, text, 0, x=("M, K", x), w=("N, K", w), scale=("N", scale))
    return _against(contest, "_weight_int8pack_mm", partial(torch._weight_int8pack_mm, x, w, scale), 2e-2)


def _four_bits(name: str, settings: Settings, interleaved: bool, n: int, k: int) -> Result:
    x = settings.random(1, k, dtype=torch.bfloat16)
    codes = torch.randint(16, (n, k // 32, 32), dtype=torch.int32)
    scale = (torch.rand(n, k // 32) / 8 / k**0.5).bfloat16()
    low, high = (codes[..., ::2], codes[..., 1::2]) if interleaved else codes.chunk(2, -1)
    nibbles = "stack([w & 15, w >> 4], -1).flatten(2)" if interleaved else "cat([w & 15, w >> 4], -1)"
    text = f"y = (x.float() @ (({nibbles}.float() - 8) * scale[..., None]).flatten(1).T).to(bf16)"
    packed = (low | high << 4).to(torch.uint8)
    contest = _race(name, settings, text, 0, x=("M, 32 * G", x), w=("N, G, 16", packed), scale=("N, G", scale))
    theirs = torch.ops.aten._convert_weight_to_int4pack_for_cpu(codes.flatten(1), 1)
    scales_and_zeros = torch.stack([scale.T, torch.zeros_like(scale.T)], -1)
    peer = partial(torch.ops.aten._weight_int4pack_mm_for_cpu, x, theirs, 32, scales_and_zeros)
    return _against(contest, "_weight_int4pack_mm", peer, 2e-2)


def workloads(settings: Settings) -> Workloads:
    if settings.on_gpu:
        return
    side, tall, wide = settings.size(1024, 0, 64), settings.size(32768, 0, 128), settings.size(4096, 0, 64)
    cases: dict[str, tuple[Any, ...]] = {
        "dense": (_dense, side, side, side),
        "dense_large": (_dense, 2 * side, 2 * side, 2 * side),
        **{f"n_of_{n}": (_dense, tall, n, side // 4) for n in (1, 3, 7, 20)},
        **{f"k_of_{k}": (_dense, 2 * side, side, k) for k in (1, 3, 20)},
        "small_batched": (_batched, settings.size(4000, 0, 10)),
        "linear_f32": (_linear, torch.float32, side // 2, wide, side),
        "linear_bf16": (_linear, torch.bfloat16, side // 2, wide, side),
        "int8": (_integers, side),
        "gated": (_gated, side // 4, wide, side),
        "row_by_f32": (_dense, 1, 4 * wide, wide),
        "row_by_bf16": (_linear, torch.bfloat16, 1, tall, wide),
        "row_by_8_bits": (_eight_bits, tall, wide),
        "row_by_4_bits": (_four_bits, False, 2 * tall, wide),
        "row_by_4_bits_interleaved": (_four_bits, True, 2 * tall, wide),
    }
    for label, (measure, *arguments) in cases.items():
        yield f"product/{label}", partial(measure, f"product/{label}", settings, *arguments)
