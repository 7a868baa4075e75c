"""examples/llm on a model with the shapes of Qwen2-0.5B and random weights, beside transformers and llama.cpp."""

import json
import shutil
import subprocess
import sys
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from harness import Contest, Mismatch, Workloads, bytes_of
from results import Result
from settings import EXAMPLES, Settings

_FOLDER = TemporaryDirectory()
_GGUF_TYPES = {"bf16": "BF16", "8": "Q8_0", "4": "Q4_0"}
_MOST_STEPS = 2000


@cache
def _peer(is_tiny: bool, device: str) -> Any:
    transformers = import_module("transformers")
    names = "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "vocab_size"
    sizes = dict(zip(names, (128, 256, 1, 2, 512) if is_tiny else (896, 4864, 24, 14, 151936), strict=True))
    config = transformers.Qwen2Config(**sizes, num_key_value_heads=2, tie_word_embeddings=True)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval().requires_grad_(False)
    model.save_pretrained(_FOLDER.name)
    return model.to(device)


def _llama_cpp_seconds(model: Any, weights: str, tokens: int, is_prefill: bool) -> list[float]:
    """For one step. It runs in a process of its own, after the others, and makes up its own tokens."""
    gguf, config = import_module("gguf"), model.config
    if not (file := Path(_FOLDER.name, f"{weights}.gguf")).exists():
        writer, kind = gguf.GGUFWriter(file, "qwen2"), gguf.GGMLQuantizationType[_GGUF_TYPES[weights]]
        writer.add_context_length(4096)
        writer.add_embedding_length(config.hidden_size)
        writer.add_feed_forward_length(config.intermediate_size)
        writer.add_block_count(config.num_hidden_layers)
        writer.add_head_count(config.num_attention_heads)
        writer.add_head_count_kv(config.num_key_value_heads)
        writer.add_layer_norm_rms_eps(config.rms_norm_eps)
        writer.add_vocab_size(config.vocab_size)
        writer.add_tokenizer_model("none")
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.QWEN2, config.num_hidden_layers)
        for name, parameter in model.named_parameters():
            values, name = parameter.float().cpu().numpy(), names.get_name(name, try_suffixes=(".weight", ".bias"))
            if values.ndim == 1:
                writer.add_tensor(name, values)
            else:
                writer.add_tensor(name, gguf.quantize(values, kind), raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
    steps = ["-p", tokens, "-n", 0] if is_prefill else ["-p", 0, "-n", 32, "-d", tokens]
    command = ["llama-bench", "-m", file, "-t", torch.get_num_threads(), "-r", 3, "-o", "json", *steps]
    printed = subprocess.run(list(map(str, command)), capture_output=True, check=True).stdout
    return [each / 1e9 / (1 if is_prefill else 32) for each in json.loads(printed)[0]["samples_ns"]]


def _measure(name: str, settings: Settings, weights: str, is_prefill: bool) -> Result:
    sys.path.append(str(EXAMPLES / "llm"))
    example, peer = import_module("generate"), _peer(settings.tiny, settings.device)
    model = example.checkpoint.load(Path(_FOLDER.name), weights, settings.device)
    prompt = torch.randint(512, (1, settings.size(512, 2048, 8) if is_prefill else 32), device=settings.device)
    batch = example.Batch(model, prompt.tolist(), _MOST_STEPS)
    first = peer(prompt, logits_to_keep=1)

    def check(_: Any) -> None:
        # Random weights lose much more to rounding than trained ones do.
        likeness = torch.cosine_similarity(batch.prefill(), first.logits[0].float())
        if not likeness > (0.5 if weights == "4" else 0.99):
            raise Mismatch(f"the logits have a cosine of only {likeness.item():.2f}")

    if is_prefill:
        contest = Contest(name, settings, batch.prefill, host_time=True)
        contest.add("transformers", lambda: partial(peer, prompt, logits_to_keep=1), check)
    else:
        matrices = [model.head, *(matrix for layer in model.layers for matrix in layer[2:])]
        read = bytes_of([tensor for matrix in matrices for tensor in matrix if tensor is not None])
        steps = batch.generate(example.Sampling())
        contest = Contest(name, settings, partial(next, steps), read, host_time=True, only_reads=True)
        token = first.logits.argmax(-1)
        contest.add(
            "transformers", lambda: lambda: peer(token, past_key_values=first.past_key_values).logits.argmax(-1), check
        )
        next(steps), next(steps)
    result = contest.run(2 * settings.seconds)
    result.notes.append("transformers has bf16 weights")
    if shutil.which("llama-bench") and not (settings.on_gpu or settings.tiny):
        result.seconds["llama.cpp"] = _llama_cpp_seconds(peer, weights, prompt.size(1), is_prefill)
        result.notes.append(f"llama.cpp has {_GGUF_TYPES[weights]}")
    return result


def workloads(settings: Settings) -> Workloads:
    for weights in _GGUF_TYPES:
        for stage in ("decode", "prefill"):
            yield (name := f"llm/{stage}/{weights}"), partial(_measure, name, settings, weights, stage == "prefill")
