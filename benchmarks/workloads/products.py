"""Grouped products: f32 on the CPU and bf16 on a GPU. Every contender reads the same row-major matrices."""

import random
from functools import partial
from itertools import accumulate

import tileroll
import torch
from harness import Contest, Work, Workloads, bytes_of, compare, writes
from libraries import OneDnn, openblas_products
from results import Result
from settings import Settings

_DESCRIPTION = """
name: grouped
inputs:
  a: list {0}[M, K]
  b: list {0}[K, N]
compute: |
  c = a @ b
outputs: [c]
"""


def _grouped(name: str, settings: Settings, rows: list[int], side: int) -> Result:
    dtype, tolerance = (torch.bfloat16, 2e-2) if settings.on_gpu else (torch.float32, 1e-4)
    all_a = settings.random(sum(rows), side, dtype=dtype) / side**0.5
    all_b = settings.random(len(rows), side, side, dtype=dtype)
    a, b = all_a.split(rows), all_b.unbind()
    plan = tileroll.compile(_DESCRIPTION.format("bf16" if settings.on_gpu else "f32")).plan(a=a, b=b)
    ours = plan()
    theirs = [torch.empty_like(c) for c in ours]
    groups = [group for group in zip(a, b, theirs, strict=True) if group[0].numel()]

    def loop() -> Work:
        return lambda: [torch.mm(left, right, out=result) for left, right, result in groups]

    def onednn() -> Work:
        batch = OneDnn()
        for group in groups:
            batch.add_product(*group)
        return batch

    def grouped_mm(is_column_major: bool) -> Work:
        ends = torch.tensor(list(accumulate(rows)), dtype=torch.int32, device=settings.device)
        return partial(torch._grouped_mm, all_a, all_b.mT.contiguous().mT if is_column_major else all_b, offs=ends)

    def returns_all(work: Work) -> None:
        compare(torch.cat(ours), work(), tolerance)

    contest = Contest(name, settings, plan, bytes_of(groups), 2 * sum(rows) * side * side)
    contest.add("torch.mm loop", loop, writes(ours, theirs, tolerance))
    if settings.on_gpu:
        contest.add("_grouped_mm", partial(grouped_mm, False), returns_all, is_peer=False)
        contest.add("_grouped_mm of a transposed copy", partial(grouped_mm, True), returns_all, is_peer=False)
        contest.notes.append("the peer is the loop, and the limit counts only memory")
    else:
        contest.add("oneDNN", onednn, writes(ours, theirs, tolerance))
        openblas = partial(openblas_products, groups, torch.get_num_threads())
        contest.add("OpenBLAS", openblas, writes(ours, theirs, tolerance))
    return contest.run()


def workloads(settings: Settings) -> Workloads:
    generator = random.Random(0)
    side = settings.size(1024, 1024, 64)
    cases = {
        "grouped/ragged": ([0, 7, 300, 64, 1, 512, 33, 107], side),
        "grouped/64_of_few_rows": ([generator.randint(1, 16) for _ in range(64)], side),
    }
    if settings.on_gpu:
        cases["grouped/256_small"] = ([generator.randint(1, 256) for _ in range(256)], side // 2)
    for name, case in cases.items():
        yield name, partial(_grouped, name, settings, *case)
