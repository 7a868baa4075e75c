"""Whole models under `torch.compile(backend="tileroll")`, beside eager and Inductor. The weights are random."""

import json
import os
import sys
import time
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from tempfile import TemporaryDirectory
from typing import Any

import torch
from harness import Contest, Workloads, compare
from results import OURS, Result
from settings import Settings

from workloads.startup import output_of

MODELS = ("llama", "mixtral", "bert", "gpt2", "resnet")
_INDUCTOR = "Inductor"


def _model(name: str, settings: Settings) -> tuple[Any, Callable[[Any], torch.Tensor]]:
    """A model, and how to get its result for a fixed input."""
    if name == "resnet":
        images = settings.random(settings.size(8, 64, 2), 3, *[settings.size(224, 224, 32)] * 2)
        return import_module("torchvision.models").resnet18(), lambda model: model(images)
    transformers = import_module("transformers")
    width, layers, words = settings.size(512, 1024, 64), settings.size(4, 8, 1), settings.size(8000, 32000, 100)
    sizes = {"hidden_size": width, "num_hidden_layers": layers, "num_attention_heads": 8, "vocab_size": words}
    llama = sizes | {"intermediate_size": width * 11 // 4, "num_key_value_heads": 4}
    config = {
        "llama": llama,
        "mixtral": llama | {"intermediate_size": width, "num_local_experts": 8},
        "bert": sizes | {"intermediate_size": 4 * width, "hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0},
        "gpt2": sizes | {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0},
    }[name]
    maker = transformers.AutoModelForMaskedLM if name == "bert" else transformers.AutoModelForCausalLM
    tokens = torch.randint(words, (4, settings.size(128, 512, 8)), device=settings.device)
    return maker.from_config(transformers.AutoConfig.for_model(name, **config)), lambda model: model(tokens).logits


def _measure(name: str, trains: bool, settings: Settings) -> dict[str, Any]:
    """In a new process. tileroll goes first, and so pays for the imports that both back ends need."""
    import_module("tileroll.torch")
    torch.manual_seed(0)
    model, call = _model(name, settings)
    model.to(settings.device).train(trains)

    def step(compiled: Any) -> Any:
        with torch.set_grad_enabled(trains):
            result = call(compiled)
        if trains:
            model.zero_grad()
            result.square().mean().backward()
        return result.detach()

    expected = step(model)
    first = {}

    def started(contender: str, backend: str) -> Callable[[], Any]:
        work = partial(step, torch.compile(model, backend=backend))
        start = time.perf_counter()
        result = work().cpu()
        first[contender] = [time.perf_counter() - start]
        compare(expected.cpu(), result, 1e-3)
        return work

    contest = Contest(name, settings, started(OURS, "tileroll"), host_time=True)
    contest.add("eager", lambda: partial(step, model), lambda _: None)
    if settings.use_compile:
        contest.add(_INDUCTOR, partial(started, _INDUCTOR, "inductor"), lambda _: None)
    result = contest.run(4 * settings.seconds)
    return {"step": result.seconds, "first_call": first, "notes": result.notes}


@cache
def _in_new_process(*arguments: str) -> Any:
    with TemporaryDirectory() as folder:
        caches = {name: f"{folder}/{name}" for name in ("TILEROLL_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")}
        cores = str(len(os.sched_getaffinity(0)))
        paths = {"TMPDIR": folder, "PYTHONPATH": os.pathsep.join(sys.path), "TORCHINDUCTOR_COMPILE_THREADS": cores}
        return output_of([sys.executable, "-m", __name__, *arguments], caches | paths)


def _row(name: str, settings: Settings) -> Result:
    part, model, mode = name.split("/")[1:]
    fields = [settings.device, settings.seconds, settings.use_compile, settings.quick, settings.tiny, {}, []]
    measured = _in_new_process(model, mode, json.dumps(fields), str(torch.get_num_threads()))
    result = Result(name, measured[part], [each for each in measured[part] if each != OURS])
    result.notes = measured["notes"]
    return result


def workloads(settings: Settings) -> Workloads:
    for model in MODELS:
        for mode in ("inference", "training"):
            for part in ("step", "first_call"):
                yield (name := f"backend/{part}/{model}/{mode}"), partial(_row, name, settings)


if __name__ == "__main__":
    torch.set_num_threads(int(sys.argv[4]))
    print(json.dumps(_measure(sys.argv[1], sys.argv[2] == "training", Settings(*json.loads(sys.argv[3])))))
