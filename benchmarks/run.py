#!/usr/bin/env python3
"""Times tileroll beside its peers and the machine's limit. Prints a table, and saves it with its JSON."""

import argparse
import ctypes
import gc
import os
import subprocess
import sys
import traceback
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent.parent
# Without an installed package: a checkout's build, or the GPU bundle's copy.
sys.path.append(str(ROOT / ("build/python" if (ROOT / "build").exists() else "python")))
# Otherwise torch.compile leaves a pool of processes starting up while others are timed.
os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")

import peers  # noqa: E402
import tileroll  # noqa: E402
import torch  # noqa: E402
from harness import first_line  # noqa: E402
from results import OURS, Result, Run, table_row  # noqa: E402
from settings import Settings, read_table, stand_in_model, stand_in_transpositions  # noqa: E402
from workloads import (  # noqa: E402
    attention,
    compiling,
    fused,
    language_model,
    layers,
    lists,
    model_code,
    models,
    product_shapes,
    products,
    reorders,
    startup,
    sweep,
    training,
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu")
    add("--threads", type=int, default=torch.get_num_threads(), help="for every contender on the CPU")
    add("--only", nargs="+", action="extend", metavar="NAME", help="workloads whose names start so; * is a wildcard")
    add("--skip", nargs="+", action="extend", metavar="NAME", default=[])
    add("--list", action="store_true", help="print the workloads' names")
    add("--model", nargs="+", action="extend", type=Path, metavar="TSV", help="tables of parameters' shapes")
    add("--transpositions", type=Path, metavar="TSV", help="a table of shapes and permutations")
    add("--seconds", type=float, default=1.5, help="for timing each workload")
    add("--quick", action="store_true", help="a third of that time, and a sample of the transpositions")
    add("--tiny", action="store_true", help="sizes that only show that everything runs")
    add("--no-compile", action="store_true", help="leave out torch.compile")
    add("--output", type=Path, default=Path("out/benchmarks.json"), help="the table goes beside it, as .md")
    add("--against", type=Path, metavar="DIR", help="also time the build of tileroll whose package is in this folder")
    add("--exactly", help=argparse.SUPPRESS)
    return parser.parse_args()


def settings_from(arguments: argparse.Namespace) -> Settings:
    models = {file.stem: [row[0] for row in read_table(file)] for file in arguments.model or []}
    if arguments.transpositions:
        transpositions = [(shape, order) for shape, order in read_table(arguments.transpositions)]
    else:
        transpositions = stand_in_transpositions(arguments.tiny)
    return Settings(
        device=arguments.device,
        seconds=0.01 if arguments.tiny else arguments.seconds / 3 if arguments.quick else arguments.seconds,
        use_compile=not arguments.no_compile,
        quick=arguments.quick,
        tiny=arguments.tiny,
        models=models or {"stand_in": stand_in_model(arguments.tiny)},
        transpositions=transpositions[:: max(len(transpositions) // 8, 1) if arguments.quick else 1],
    )


def describe_machine(arguments: argparse.Namespace) -> dict[str, str]:
    processor = peers.processor_field("model name") or os.uname().machine
    tables = {"models": arguments.model, "transpositions": arguments.transpositions}
    stand_ins = " and ".join(name for name, given in tables.items() if not given)
    return {
        "device": torch.cuda.get_device_name() if arguments.device == "cuda" else processor,
        "threads": str(torch.get_num_threads()),
        "PyTorch": str(torch.__version__),
        "tileroll": tileroll.__version__,
        **({"generated stand-ins": stand_ins} if stand_ins else {}),
        **({"sizes": "tiny, so the times mean nothing"} if arguments.tiny else {}),
    }


def keep_freed_memory(heap_bytes: int) -> None:
    """Otherwise every large output is new pages, and contenders that allocate mostly time the operating system."""
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(mmap_max, 0)
    libc.mallopt(trim_threshold, -1)
    # Aligned blocks fragment the heap, so it grows for a few calls even where each frees what it took.
    torch.ones(heap_bytes, dtype=torch.uint8)


def add_other_build(result: Result, folder: Path) -> None:
    """Two builds cannot share a process, so the other runs the workload in its own, straight after ours."""
    with TemporaryDirectory() as temporary:
        output = Path(temporary, "run.json")
        command = [sys.executable, *sys.argv, "--exactly", result.name, "--no-compile", "--output", str(output)]
        subprocess.run(command, env=os.environ | {"PYTHONPATH": str(folder)}, stdout=subprocess.DEVNULL)
        other = Run.load(output).results[0] if output.exists() else Result(result.name, failure="it crashed")
    if other.failure:
        result.notes.append(f"the other build did not run ({other.failure})")
    else:
        result.seconds["other build"] = other.seconds[OURS]


def main() -> int:
    arguments = parse_arguments()
    settings = settings_from(arguments)
    if arguments.against and not (arguments.against / "tileroll").is_dir():
        sys.exit(f"{arguments.against} has no package tileroll")

    def matches(name: str, patterns: list[str]) -> bool:
        return any(fnmatch(name, pattern + "*") for pattern in patterns)

    modules = (lists, fused, layers, model_code, products, product_shapes, attention, training)
    chosen = [
        (name, measure)
        for module in (*modules, reorders, sweep, startup, compiling, models, language_model)
        for name, measure in module.workloads(settings)
        if matches(name, arguments.only or [""])
        and not matches(name, arguments.skip)
        and arguments.exactly in (None, name)
    ]
    if arguments.list or not chosen:
        print("\n".join(name for name, _ in chosen) or "No workload has such a name: see --list")
        return 0 if chosen else 2

    torch.set_num_threads(arguments.threads)
    try:
        run = Run(describe_machine(arguments) | ({} if settings.on_gpu else peers.prepare(settings)))
    except peers.Crippled as error:
        sys.exit(f"A peer is crippled, so the ratios would flatter tileroll. {error}")
    keep_freed_memory(0 if settings.tiny or settings.on_gpu else 3 << 30)
    gc.freeze()
    print(run.heading(), flush=True)
    for name, measure in chosen:
        try:
            torch.manual_seed(0)
            run.results.append(measure())
        except Exception as error:
            traceback.print_exc(limit=-3)
            run.results.append(Result(name, failure=first_line(error)))
        # Planning is timed by a C++ program, which is no part of the package.
        if arguments.against and not arguments.exactly and not run.results[-1].failure and "planning/" not in name:
            add_other_build(run.results[-1], arguments.against)
        print(table_row(run.results[-1]), flush=True)
        run.save(arguments.output)
        gc.collect()
        gc.freeze()
    print(run.summary())
    return int(any(result.failure for result in run.results))


if __name__ == "__main__":
    sys.exit(main())
