import io

import pytest
import tileroll
import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint


def norm(x, weight, eps=1e-6, dim=-1):
    return x * torch.rsqrt(x.square().mean(dim, keepdim=True) + eps) * weight


def accumulate(total, x):
    total += x
    return total.sum()


def joined(xs, bias):
    return torch.cat(xs[1:] + bias, 0), xs.sum(1)


fused = tileroll.kernel(norm)
fused_accumulate = tileroll.kernel(accumulate, inplace=["total"])
fused_joined = tileroll.kernel(joined)


class Layer(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.weight = torch.nn.Parameter(torch.linspace(0.5, 2, 8))

    def forward(self, x):
        return self.function(x.sin(), self.weight).cos()


def outcome(layer, run, rows=5):
    x = torch.linspace(-2, 3, rows * 8).reshape(rows, 8).requires_grad_()
    y = run(x)
    return y, torch.autograd.grad(y.square().sum(), [x, layer.weight])


def expected(rows=5):
    layer = Layer(norm)
    return outcome(layer, layer, rows)


@pytest.mark.parametrize("dynamic", [False, True])
def test_compile_has_no_graph_break(dynamic):
    torch.compiler.reset()
    layer = Layer(fused)
    compiled = torch.compile(layer, fullgraph=True, dynamic=dynamic, backend="aot_eager")
    assert_close(outcome(layer, compiled), expected())
    with torch.compiler.set_stance("fail_on_recompile" if dynamic else "default"):
        assert_close(outcome(layer, compiled, 11), expected(11))


def test_compile_takes_lists_and_writes_in_place():
    def step(total, xs, bias):
        whole, sums = fused_joined(xs, bias)
        return fused_accumulate(total, whole) + sums[1].sum()

    xs, bias = [torch.randn(3, 4), torch.randn(5, 4)], torch.randn(4)
    ours, theirs = torch.ones(6, 4), torch.ones(6, 4)
    assert_close(torch.compile(step, fullgraph=True, backend="aot_eager")(ours, xs, bias), step(theirs, xs, bias))
    assert_close(ours, 1 + torch.cat([x[1:] for x in xs]) + bias)


def test_a_loaded_description_is_an_operator_if_it_asks():
    text = "inputs: {x: 'f32[*S]'}\ncompute: |\n  y = x.exp()\n  z = -x\noutputs: [y, z]"
    kernel = tileroll.compile(text, differentiable=True)
    x = torch.randn(2, 3, requires_grad=True)
    torch.compile(lambda x: kernel(x=x).y.sum(), fullgraph=True, backend="aot_eager")(x).backward()
    assert_close(x.grad, x.exp())


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_is_saved_and_loaded(strict):
    rows = {"x": {0: torch.export.Dim("rows", min=2)}}
    file = io.BytesIO()
    torch.export.save(torch.export.export(Layer(fused), (torch.randn(3, 8),), dynamic_shapes=rows, strict=strict), file)
    file.seek(0)
    layer = torch.export.load(file).module()
    assert_close(outcome(layer, layer), expected())


@pytest.mark.parametrize("mode", ["real", "fake", "symbolic"])
def test_make_fx_records_the_call_and_the_graph_has_gradients(mode):
    graph = make_fx(lambda x, w: fused(x, w), tracing_mode=mode)(torch.randn(5, 8), torch.randn(8))
    layer = Layer(graph)
    assert "tileroll.call" in graph.code
    assert_close(outcome(layer, layer), expected())


def test_fake_tensors_get_shapes():
    with FakeTensorMode():
        whole, sums = fused_joined([torch.empty(3, 4).half(), torch.empty(6, 4).half()], torch.empty(4).half())
    assert (whole.shape, whole.dtype, [each.shape for each in sums]) == ((7, 4), torch.half, [(3,), (6,)])


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing(reentrant):
    layer = Layer(fused)
    x = torch.linspace(-2, 3, 40).reshape(5, 8).requires_grad_()
    checkpoint(layer, x, use_reentrant=reentrant).square().sum().backward()
    assert_close((x.grad, layer.weight.grad), expected()[1])


def test_autocast_gives_a_kernel_the_types_that_reach_it():
    linear, x = torch.nn.Linear(8, 8), torch.randn(5, 8)
    found = []
    for function in (fused, norm):
        with torch.autocast("cpu", torch.bfloat16):
            y = function(linear(x), linear.bias)
        found.append((y, torch.autograd.grad(y.sum(), linear.weight)))
    assert_close(*found, atol=0.03, rtol=0.03)


def test_opcheck():
    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            if operator.namespace == "tileroll":
                calls.append((operator, args))
            return operator(*args, **kwargs or {})

    calls = []
    with Recorder():
        fused(torch.randn(3, 8, requires_grad=True), torch.randn(8, requires_grad=True))
        fused_joined([torch.randn(3, 4), torch.randn(4, 5).T], torch.randn(4))
        fused_accumulate(torch.randn(4), torch.randn(4))
    assert len(calls) == 4
    for operator, args in calls:
        assert set(torch.library.opcheck(operator, args).values()) == {"SUCCESS"}


def test_a_second_derivative_is_refused():
    x = torch.randn(3, 8, requires_grad=True)
    (gradient,) = torch.autograd.grad(fused(x, torch.randn(8)).sum(), x, create_graph=True)
    with pytest.raises(tileroll.Error, match="second derivative"):
        gradient.sum().backward()
