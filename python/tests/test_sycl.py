"""The sycl target under Intel's compiler and runtime, on whichever device they have."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import tileroll
import tileroll.torch
import torch

CLIENT = Path(tileroll.__file__).parents[2] / "tileroll"
COMPILER = shutil.which(os.environ.get("TILEROLL_SYCL_CXX", "icpx"))
needs_sycl = pytest.mark.skipif(not COMPILER, reason="there is no SYCL compiler")
needs_client = pytest.mark.skipif(not CLIENT.is_file(), reason="the client is not beside the package")


def client(*words, **options):
    return subprocess.run([CLIENT, *map(str, words)], capture_output=True, text=True, **options)


@needs_client
def test_without_a_compiler_source_is_printed_and_running_says_what_to_install(examples):
    bare = {"env": {"PATH": "/nowhere"}}
    assert "sycl::nd_item<1>" in client("emit", examples / "adamw.yaml", "--target", "sycl", **bare).stdout
    done = client("run", examples / "adamw.yaml", "--target", "sycl", **bare)
    assert done.returncode == 3 and "dpcpp_linux-64" in done.stderr


@needs_sycl
@needs_client
@pytest.mark.parametrize(
    ("example", "arch"),
    [
        ("yolo_head", "sg16"),
        ("reductions/clip_grad_norm", "sg32"),
        ("reductions/softmax_list", "sg16"),
        ("matmul/experts", "sg32"),
        ("attention/paged", "sg16"),
        ("models/routing", "sg32"),
    ],
)
def test_an_example_agrees_with_the_reference(examples, example, arch):
    done = client("run", examples / f"{example}.yaml", "--target", "sycl", "--arch", arch, "--check", "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout)["arch"] == arch


@needs_sycl
def test_a_device_that_reaches_the_hosts_memory_takes_its_tensors():
    @tileroll.kernel(target="sycl")
    def normalised(x):
        return x / x.square().sum(-1, keepdim=True).sqrt()

    rows = [torch.randn(n, 70) for n in (1, 300, 0)]
    try:
        results = normalised(rows)
    except tileroll.Error as error:
        assert "is on the host" in str(error)
        pytest.skip("this device does not reach the host's memory")
    torch.testing.assert_close(results, [torch.nn.functional.normalize(x) for x in rows])
    compiled = torch.compile(lambda x: (x @ x.T).softmax(-1), backend="tileroll", options={"target": "sycl"})
    torch.testing.assert_close(compiled(rows[1] / 9), (rows[1] @ rows[1].T / 81).softmax(-1))


PROGRAM = """
#include "totals.h"
#include <sycl/sycl.hpp>

int main() {
    sycl::queue queue{sycl::property::queue::in_order{}}, unordered;
    float *x = sycl::malloc_shared<float>(3000, queue), *y = sycl::malloc_shared<float>(2, queue);
    queue.parallel_for(3000, [=](sycl::id<1> i) { x[i] = i[0] % 4; });
    const tileroll_tensor items[] = {{x, TILEROLL_F32, 1, {1000}}, {x + 1000, TILEROLL_F32, 1, {2000}}};
    totals_arguments arguments = totals_defaults();
    arguments.items = 2;
    arguments.x = items;
    arguments.y.data = y;
    if (totals_describe_outputs(&arguments) || totals_run(&arguments, &queue))
        return 1;
    queue.wait();
    std::cout << y[0] << " " << y[1] << " " << totals_run(&arguments, &unordered) << " " << totals_error();
}
"""


@needs_sycl
@needs_client
def test_an_exported_kernel_runs_in_a_plain_sycl_program(tmp_path):
    (tmp_path / "totals.yaml").write_text("inputs:\n  x: list f32[n]\ncompute: y = stack(x.sum())\noutputs: [y]")
    (tmp_path / "main.cpp").write_text(PROGRAM)
    done = client("export", "totals.yaml", "--target", "sycl", "-o", ".", "--json", cwd=tmp_path)
    options = [word for word in json.loads(done.stdout)["compile"].split()[1:] if word != "-c"]
    libraries = f"-Wl,-rpath,{Path(COMPILER).resolve().parents[1] / 'lib'}"
    subprocess.run([COMPILER, *options, "main.cpp", libraries, "-o", "main"], cwd=tmp_path, check=True)
    printed = subprocess.run([tmp_path / "main"], capture_output=True, text=True, check=True).stdout
    assert printed == "1500 3000 2 the queue must be in-order"
