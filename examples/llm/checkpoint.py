"""Reads a folder as `transformers` saves it."""

import json
import math
from pathlib import Path
from typing import Any, NamedTuple

import kernels
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

FORMATS = ("f32", "bf16", "8", "4")


class Refusal(Exception):
    pass


class Matrix(NamedTuple):
    weight: Tensor
    scale: Tensor | None
    bias: Tensor | None


class Layer(NamedTuple):
    attention_norm: Tensor
    mlp_norm: Tensor
    qkv: Matrix
    output: Matrix
    gate_and_up: Matrix
    down: Matrix


class Checkpoint(NamedTuple):
    config: dict[str, Any]
    frequencies: Tensor
    embedding: Matrix
    layers: list[Layer]
    norm: Tensor
    head: Matrix


def _read_json(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise Refusal(f"cannot read {file}: {error}") from None


def read_config(folder: Path) -> dict[str, Any]:
    config: dict[str, Any] = _read_json(folder / "config.json")
    if config.get("model_type") not in ("llama", "qwen2"):
        raise Refusal(f"the architecture is {config.get('model_type')!r}, and this example runs only Llama and Qwen2")
    for key, expected in (("hidden_act", "silu"), ("use_sliding_window", False), ("quantization_config", None)):
        if (config.get(key) or expected) != expected:
            raise Refusal(f"this example does not support {key} = {config[key]!r}")
    config.setdefault("rms_norm_eps", 1e-6)
    config["num_key_value_heads"] = config.get("num_key_value_heads") or config["num_attention_heads"]
    config["head_dim"] = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    return config


def _frequencies(config: dict[str, Any]) -> Tensor:
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    kind = rope.get("rope_type") or rope.get("type") or "default"
    if kind not in ("default", "linear", "llama3"):
        raise Refusal(f"this example does not support rotary embeddings of type {kind!r}")
    key = "original_max_position_embeddings"
    context = config.get(key) or rope.get(key) or config.get("max_position_embeddings", 2048)

    def scaled(frequency: float) -> float:
        # The share of a frequency that is left as it is. Llama 3 slows only the low ones.
        kept = float(kind == "default")
        if kind == "llama3":
            low, high = rope["low_freq_factor"], rope["high_freq_factor"]
            turns = context * frequency / (2 * math.pi)
            kept = 0 if turns <= low else 1 if turns >= high else (turns - low) / (high - low)
        return float(frequency * (kept + (1 - kept) / rope.get("factor", 1)))

    base, width = rope.get("rope_theta") or config.get("rope_theta", 10000), config["head_dim"]
    return torch.tensor([scaled(base ** (-k / width)) for k in range(0, width, 2)])


def _read_tensors(folder: Path) -> dict[str, Tensor]:
    files, index = ["model.safetensors"], folder / "model.safetensors.index.json"
    if index.exists() and not (folder / files[0]).exists():
        files = sorted(set(_read_json(index)["weight_map"].values()))
    try:
        return {name: tensor for file in files for name, tensor in load_file(folder / file).items()}
    except (OSError, SafetensorError) as error:
        raise Refusal(f"cannot read the weights in {folder}: {error}") from None


def _in_format(matrices: list[Tensor], format: str | None) -> list[tuple[Tensor, Tensor | None]]:
    """One launch for the whole list."""
    if format in ("8", "4"):
        quantize = kernels.quantize_to_8_bits if format == "8" else kernels.quantize_to_4_bits
        return list(zip(*quantize(matrices), strict=True))
    dtype = {"f32": torch.float32, "bf16": torch.bfloat16, None: matrices[0].dtype}[format]
    return [(matrix, None) for matrix in kernels.convert(matrices, dtype)]


def load(folder: Path, format: str | None = None, device: str = "cpu") -> Checkpoint:
    """By default the weights keep their type."""
    config = read_config(folder)
    frequencies = _frequencies(config).to(device)
    tensors = _read_tensors(folder)
    if (rows := len(tensors.get("model.embed_tokens.weight", ()))) not in (0, config["vocab_size"]):
        raise Refusal(f"config.json has a vocab_size of {config['vocab_size']}, but the embedding has {rows} rows")

    def take(name: str) -> Tensor:
        if name not in tensors:
            raise Refusal(f"{folder} has no tensor {name}")
        return tensors.pop(name).to(device)

    def joined(names: list[str], part: str) -> Any:
        if part == "bias" and f"{names[0]}.bias" not in tensors:
            return None
        return kernels.join([take(f"{name}.{part}") for name in names])

    # Matrices that share an input become one.
    each_layer = (["self_attn.q", "self_attn.k", "self_attn.v"], ["self_attn.o"], ["mlp.gate", "mlp.up"], ["mlp.down"])
    prefixes = [f"model.layers.{layer}" for layer in range(config["num_hidden_layers"])]
    groups = [[f"{prefix}.{name}_proj" for name in names] for prefix in prefixes for names in each_layer]
    groups.append(["model.embed_tokens"])
    if "lm_head.weight" in tensors or not config.get("tie_word_embeddings"):
        groups.append(["lm_head"])
    weights = _in_format([joined(names, "weight") for names in groups], format)
    matrices = iter(Matrix(*weight, joined(names, "bias")) for weight, names in zip(weights, groups, strict=True))

    def layer(prefix: str) -> Layer:
        norms = take(f"{prefix}.input_layernorm.weight"), take(f"{prefix}.post_attention_layernorm.weight")
        return Layer(*norms, next(matrices), next(matrices), next(matrices), next(matrices))

    layers = [layer(prefix) for prefix in prefixes]
    embedding = next(matrices)
    return Checkpoint(config, frequencies, embedding, layers, take("model.norm.weight"), next(matrices, embedding))
