"""What is compiled, who hears of it, and what may happen meanwhile."""

import logging
import os
import pty
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pytest
import tileroll

DOUBLE = "name: double\ninputs: {x: 'f32|f16[m, n]'}\ncompute: y = 2 * x\noutputs: [y]"
X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(autouse=True)
def cold_cache(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    monkeypatch.setenv("TILEROLL_CACHE_DIR", str(tmp_path / "cache"))


class HeldCompiler:
    """Its first run does not start compiling until it is released."""

    def __init__(self, folder: Path) -> None:
        self.started, self.released, self.program = folder / "started", folder / "released", folder / "c++"
        self.program.write_text(f"""#!/bin/sh
if [ ! -e '{self.started}' ]; then
    echo $$ > '{self.started}'
    until [ -e '{self.released}' ]; do sleep 0.05; done
fi
exec '{shutil.which("c++")}' "$@"
""")
        self.program.chmod(0o700)


@pytest.fixture
def held(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> Iterator[HeldCompiler]:
    compiler = HeldCompiler(tmp_path)
    monkeypatch.setenv("TILEROLL_CXX", str(compiler.program))
    yield compiler
    compiler.released.touch()


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_each_compile_is_logged_with_its_reason(caplog: pytest.LogCaptureFixture) -> None:
    caplog.set_level(logging.DEBUG, "tileroll")
    kernel = tileroll.compile(DOUBLE)
    for x in (X.astype(np.float16), X.T, X, np.ones((9, 70), np.float16), np.ones((9, 70), np.float32).T):
        np.testing.assert_array_equal(kernel(x=x), 2 * x)
    tileroll.compile(DOUBLE)(x=X)
    assert kernel.compiled == 3
    assert [(record.levelname, record.args[0], record.args[2]) for record in caplog.records] == [
        ("INFO", "'double' for cpu", "'x' is f16"),
        ("INFO", "'double' for cpu", "'x' is not row-major"),
        ("INFO", "'double' for cpu", "its first use"),
        ("DEBUG", "'double' for cpu", "its first use"),
    ]


def run_in_child(work: Callable[[], bool]) -> None:
    if (child := os.fork()) == 0:
        signal.alarm(60)
        try:
            os._exit(0 if work() else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_child_that_is_forked_during_a_compile_runs(held: HeldCompiler) -> None:
    kernel = tileroll.compile(DOUBLE)
    held.started.touch()
    kernel(x=X)
    held.started.unlink()
    thread = threading.Thread(target=lambda: kernel(x=X.T))
    thread.start()
    wait_until(held.started.exists)
    run_in_child(lambda: np.array_equal(kernel(x=X.T), 2 * X.T) and kernel.compiled == 2)
    # Nor does another binary of the parent's wait for that one.
    assert np.array_equal(kernel(x=X.astype(np.float16)), 2 * X)
    held.released.touch()
    thread.join()


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_child_that_is_forked_during_lowering_runs() -> None:
    tileroll.compile(DOUBLE)(x=X)
    done = threading.Event()

    def lower_again_and_again() -> None:
        while not done.is_set():
            tileroll.compile(DOUBLE)(x=X)

    thread = threading.Thread(target=lower_again_and_again)
    thread.start()
    try:
        for _ in range(10):
            run_in_child(lambda: np.array_equal(tileroll.compile(DOUBLE)(x=X), 2 * X))
    finally:
        done.set()
        thread.join()


def test_a_slow_compile_tells_a_terminal_and_ctrl_c_ends_it(held: HeldCompiler, tmp_path: Path) -> None:
    script = f"""
import numpy, signal, tileroll
signal.signal(signal.SIGINT, signal.default_int_handler)
kernel, x = tileroll.compile({DOUBLE!r}), numpy.ones((1, 1), numpy.float32)
try:
    kernel(x=x)
except KeyboardInterrupt:
    print("interrupted", kernel(x=x).item())
"""
    (temporary := tmp_path / "temporary").mkdir()
    ours, terminal = pty.openpty()
    environment = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=terminal, env=environment
    ) as child:
        os.close(terminal)
        try:
            with open(ours) as screen:
                assert screen.readline() == "tileroll: compiling 'double' for cpu: its first use\n"
                wait_until(held.started.exists)
                child.send_signal(signal.SIGINT)
                assert child.communicate(timeout=60)[0] == b"interrupted 2.0\n"
        finally:
            child.kill()
    assert not Path("/proc", held.started.read_text().strip()).exists() and not any(temporary.iterdir())


def test_a_signal_ends_lowering(held: HeldCompiler) -> None:
    steps = "  x = x @ x.T @ x\n" * 60
    kernel = tileroll.compile(f"inputs: {{a: 'f32[m, n]'}}\ncompute: |\n  x = a\n{steps}outputs: [x]")
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            kernel(a=X)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert not held.started.exists()
