"""What comes before the launches: the first result of a new process, and planning."""

import json
import os
import subprocess
import sys
import time
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tileroll
import torch
from harness import Mismatch, Workloads, compare
from results import OURS, Result
from settings import EXAMPLES, Settings

from workloads.fused import yolo_head, yolo_inputs


def output_of(command: list[Any], environment: dict[str, str] | None = None) -> Any:
    done = subprocess.run(command, env=os.environ | (environment or {}), capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError((done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1])
    return json.loads(done.stdout.splitlines()[-1])


def _print_first_result(contender: str, device: str) -> None:
    """In a new process, from when the modules are imported and the inputs exist."""
    inputs = yolo_inputs(Settings(device, 0, False, False, False, {}, []), 1, [10, 20, 40], torch.float64)
    expected = yolo_head(**inputs)
    expected[0].cpu()
    start = time.perf_counter()
    run: Any = tileroll.load(EXAMPLES / "yolo_head.yaml") if contender == OURS else torch.compile(yolo_head)
    result = run(**inputs)
    result[1].cpu()
    seconds = time.perf_counter() - start
    compare(result, expected, 1e-6)
    print(json.dumps({"seconds": seconds, "compiled": run.compiled if contender == OURS else None}))


@cache
def _cold_then_warm(contender: str, device: str, repeats: int) -> list[list[Any]]:
    def twice(folder: str) -> list[Any]:
        caches = ("TILEROLL_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH")
        environment = {name: f"{folder}/{name}" for name in caches}
        environment |= {"TMPDIR": folder, "PYTHONPATH": os.pathsep.join(sys.path)}
        return [output_of([sys.executable, "-m", __name__, contender, device], environment) for _ in range(2)]

    runs = []
    for _ in range(repeats):
        with TemporaryDirectory() as folder:
            runs.append(twice(folder))
    return runs


def _first_result(name: str, settings: Settings, is_warm: bool) -> Result:
    ours = [run[is_warm] for run in _cold_then_warm(OURS, settings.device, 1 if settings.quick else 2)]
    if any((run["compiled"] == 0) != is_warm for run in ours):
        raise Mismatch("a compiler was started" if is_warm else "the cache was not cold")
    result = Result(name, {OURS: [run["seconds"] for run in ours]})
    result.notes.append("yolo_head; no compiler started" if is_warm else "yolo_head")
    if settings.use_compile:
        result.peers = ["torch.compile"]
        result.seconds["torch.compile"] = [_cold_then_warm("torch.compile", settings.device, 1)[0][is_warm]["seconds"]]
    return result


def _planning(name: str, program: Path, items: int) -> Result:
    measured = output_of([program, EXAMPLES / "adamw.yaml", str(items)])
    result = Result(name, {OURS: measured["seconds"]})
    result.notes = [
        f"adamw in C++: {result.median(OURS) / (4 * items) * 1e6:.3f} µs per tensor",
        f"the plan keeps {measured['kept_bytes'] / items:.0f} bytes per item",
        f"the process peaks at {measured['peak_bytes'] / 1e6:.0f} MB",
        f"{measured['launches']} launch",
    ]
    return result


def workloads(settings: Settings) -> Workloads:
    for name, is_warm in (("first_result/cold", False), ("first_result/warm", True)):
        yield name, partial(_first_result, name, settings, is_warm)
    if not settings.on_gpu:
        # CMake leaves it beside the package's folder.
        program = Path(tileroll.__file__).parents[2] / "benchmarks/planning"
        program = program if program.exists() else EXAMPLES.parent / "build/benchmarks/planning"
        for items in (1_000, 10_000, 100_000):
            name = f"planning/{items}"
            yield name, partial(_planning, name, program, items)


if __name__ == "__main__":
    _print_first_result(*sys.argv[1:])
