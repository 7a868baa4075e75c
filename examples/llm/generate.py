"""Generates text with a Llama or Qwen2 model, on tileroll's kernels alone."""

import argparse
import json
import os
import sys
import time
from importlib import import_module
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import checkpoint
import tileroll
import torch
from checkpoint import Refusal
from model import Batch, Sampling


def token_list(text: str) -> list[int]:
    return [int(token) for token in text.split(",")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="as transformers' save_pretrained writes it")
    prompts = parser.add_mutually_exclusive_group(required=True)
    prompts.add_argument("--tokens", type=token_list, action="append", help="such as 1,2,3; repeat it for a batch")
    prompts.add_argument("--prompt", action="append", help="text, for the folder's tokenizer.json; repeat it too")
    add("--new", type=int, default=16, help="how many tokens to generate")
    add("--weights", choices=checkpoint.FORMATS, help="a type, or a number of bits (default: as they were saved)")
    add("--temperature", type=float, default=0, help="0, the default, is greedy")
    add("--top-k", type=int, default=50)
    add("--top-p", type=float, default=1)
    add("--seed", type=int, default=0)
    add("--device", default="cpu")
    add("--json", action="store_true")
    arguments = parser.parse_args()
    if min(arguments.new, arguments.top_k) < 1 or not (arguments.temperature >= 0 and 0 < arguments.top_p <= 1):
        parser.error("--new and --top-k must be positive, --temperature not negative, and --top-p in (0, 1]")
    try:
        torch.empty(0, device=arguments.device)
    except (RuntimeError, AssertionError) as error:
        parser.error(f"cannot use --device {arguments.device}: {error}")
    return arguments


def read_tokenizer(folder: Path) -> Any:
    if not (file := folder / "tokenizer.json").exists():
        raise Refusal(f"--prompt needs {file}; give --tokens instead")
    try:
        tokenizer = import_module("tokenizers").Tokenizer.from_file(str(file))
    except Exception as error:  # The package raises nothing more specific.
        raise Refusal(f"cannot read {file}: {error}") from None
    # The file keeps the settings of the last call before it was saved.
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def generate(arguments: argparse.Namespace) -> dict[str, Any]:
    config = checkpoint.read_config(arguments.folder)
    tokenizer = read_tokenizer(arguments.folder) if arguments.prompt else None
    prompts = [tokenizer.encode(text).ids for text in arguments.prompt] if tokenizer else arguments.tokens
    if not all(prompt and min(prompt) >= 0 and max(prompt) < config["vocab_size"] for prompt in prompts):
        raise Refusal(f"a prompt needs at least one token, each from 0 to {config['vocab_size'] - 1}")

    batch = Batch(checkpoint.load(arguments.folder, arguments.weights, arguments.device), prompts, arguments.new)
    sampling = Sampling(arguments.temperature, arguments.top_k, arguments.top_p, arguments.seed)
    steps, times = [], []
    for tokens in islice(batch.generate(sampling), arguments.new):
        steps.append(tokens)
        times.append(time.perf_counter())

    def per_prompt(values: list[Any]) -> Any:
        return values[0] if len(values) == 1 else values

    new = [list(tokens) for tokens in zip(*steps, strict=True)]
    # The first step is the prefill, and the second compiles and plans the rest.
    speed = len(prompts) * len(times[2:]) / (times[-1] - times[1]) if times[2:] else None
    result = {"tokens": per_prompt(new), "decode_tokens_per_second": speed}
    if tokenizer:
        ends = config.get("eos_token_id")
        ends = ends if isinstance(ends, list) else [ends]
        result["text"] = per_prompt([tokenizer.decode(list(takewhile(lambda t: t not in ends, each))) for each in new])
    return result


def main() -> int:
    arguments = parse_arguments()
    try:
        result = generate(arguments)
    except (Refusal, tileroll.Error) as error:
        print(f"generate.py: {error}", file=sys.stderr)
        return 2
    except KeyError as error:
        print(f"generate.py: the JSON files in {arguments.folder} lack the key {error}", file=sys.stderr)
        return 2
    print(json.dumps(result) if arguments.json else result.get("text", result["tokens"]))
    return 0


if __name__ == "__main__":
    # Has PyTorch allocate in huge pages, from which the weights are read faster.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    sys.exit(main())
