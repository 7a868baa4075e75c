"""One check of each way in, on every device that PyTorch has here. The GPU bundle runs these."""

import copy
import ctypes
import os
import shlex
import shutil
import subprocess

import pytest
import tileroll
import tileroll.torch
import torch
import torch.nn.functional as F
from tileroll import optim


@pytest.fixture(params=["cpu", "cuda", "xpu"])
def device(request):
    if not getattr(torch, request.param).is_available():
        pytest.skip(f"PyTorch has no {request.param} device here")
    torch.manual_seed(0)
    return request.param


def attend_and_route(q, k, table, rows):
    attended = F.scaled_dot_product_attention(q, k, k, is_causal=True).sum(0)
    best = F.rms_norm(attended, [attended.size(1)]).topk(3).values.cumsum(-1)
    return table.index_add(0, rows, best)


def test_gradients_through_attention_sorts_scans_and_scatters(device):
    floats = [torch.randn(shape, device=device, requires_grad=True) for shape in ((2, 70, 32), (2, 70, 32), (9, 3))]
    rows = torch.randint(9, (70,), device=device)
    results = [function(*floats, rows) for function in (tileroll.kernel(attend_and_route), attend_and_route)]
    gradients = [torch.autograd.grad(result.square().mean(), floats) for result in results]
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-3)
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-3)


def test_the_back_end_and_an_optimizer_train_as_pytorchs_do(device):
    layers = torch.nn.Embedding(50, 32), torch.nn.LayerNorm(32), torch.nn.Linear(32, 50), torch.nn.GELU()
    model = torch.nn.Sequential(*layers).to(device)
    twin = copy.deepcopy(model)
    ours = torch.compile(model, backend="tileroll", dynamic=True), optim.SGD(model.parameters(), 0.1, 0.9)
    theirs = twin, torch.optim.SGD(twin.parameters(), 0.1, 0.9)
    for length in (20, 33, 7):
        tokens = torch.randint(50, (length,), device=device)
        for network, optimizer in (ours, theirs):
            optimizer.zero_grad()
            F.cross_entropy(network(tokens), tokens).backward()
            optimizer.step()
    torch.testing.assert_close(model.state_dict(), twin.state_dict(), rtol=1e-4, atol=1e-4)


LAUNCHER = """
#include "rows.h"
extern "C" int run(float* x, float* y) {
    rows_arguments arguments = rows_defaults();
    arguments.x = {x, TILEROLL_F32, 2, {100, 300}};
    arguments.y.data = y;
    return rows_describe_outputs(&arguments) || rows_run(&arguments, nullptr);
}
"""


def test_exported_code_runs(device, tmp_path):
    if device == "xpu":
        pytest.skip("test_sycl.py has the exported SYCL")
    target = "cpu" if device == "cpu" else "amd" if torch.version.hip else "nvidia"
    kernel = tileroll.compile(
        '{name: rows, inputs: {x: "f32[M, N]"}, compute: y = x.softmax(1), outputs: [y]}', target=target
    )
    source = next(path for path in kernel.export(tmp_path) if path.suffix != ".h")
    command = shlex.split(source.read_text().splitlines()[1].removeprefix("//"))
    if not shutil.which(command[0]):
        pytest.skip(f"there is no {command[0]}")
    (tmp_path / "launcher.cpp").write_text(LAUNCHER)
    command.remove("-c")
    shared = ["-shared", "-Xcompiler=-fPIC" if target == "nvidia" else "-fPIC", "launcher.cpp", "-o", "rows.so"]
    subprocess.run(command + shared, cwd=tmp_path, check=True)
    x, y = torch.randn(2, 100, 300, device=device)
    getattr(torch, device).synchronize()
    assert ctypes.CDLL(os.fspath(tmp_path / "rows.so")).run(*(ctypes.c_void_p(each.data_ptr()) for each in (x, y))) == 0
    getattr(torch, device).synchronize()
    torch.testing.assert_close(y, x.softmax(1))
