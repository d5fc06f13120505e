"""The models, with random weights. Each imports its library only when it is made."""

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

_LAYERS = 4


class Task(NamedTuple):
    model: Any
    #: Draws a batch on the CPU.
    draw_batch: Callable[[], tuple[Any, ...]]
    compute_loss: Callable[..., Any]


def _make_language_task(kind: str, batch: tuple[int, int], **settings: Any) -> Task:
    transformers = importlib.import_module("transformers")
    config = transformers.AutoConfig.for_model(kind, use_cache=False, **settings)
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="sdpa")
    # GPT-2 leaves it unset, and then logs a warning, which would end the compiler's graph.
    model.loss_type = "ForCausalLM"
    return Task(
        model,
        lambda: (torch.randint(config.vocab_size, batch),),
        lambda tokens: model(input_ids=tokens, labels=tokens).loss,
    )


def make_qwen3(is_small: bool) -> Task:
    """It has the shape of Qwen3-0.6B."""
    width = 64 if is_small else 1024
    return _make_language_task(
        "qwen3",
        (2, 16) if is_small else (4, 2048),
        vocab_size=300 if is_small else 151936,
        hidden_size=width,
        intermediate_size=3 * width,
        num_hidden_layers=1 if is_small else _LAYERS,
        num_attention_heads=16,
        num_key_value_heads=8,
        head_dim=width // 8,
        tie_word_embeddings=True,
    )


def make_gpt2(is_small: bool) -> Task:
    """It has no dropout, since compiled code draws other masks than eager code."""
    small = {"n_embd": 48, "vocab_size": 301, "bos_token_id": 0, "eos_token_id": 0}
    return _make_language_task(
        "gpt2",
        (2, 16) if is_small else (16, 1024),
        n_layer=1 if is_small else _LAYERS,
        **dict.fromkeys(["attn_pdrop", "embd_pdrop", "resid_pdrop"], 0.0),
        **(small if is_small else {}),
    )


def make_resnet18(is_small: bool) -> Task:
    timm = importlib.import_module("timm")
    small = {"channels": (64, 16, 16, 16), "layers": (1, 1, 1, 1)}
    model = timm.create_model("resnet18", **(small if is_small else {}))
    model.to(memory_format=torch.channels_last)
    count, side = (8, 12) if is_small else (256, 224)
    return Task(
        model,
        lambda: (torch.randn(count, side, side, 3).movedim(-1, 1), torch.randint(1000, (count,))),
        lambda images, labels: torch.nn.functional.cross_entropy(model(images), labels),
    )


TASKS = {"qwen3": make_qwen3, "gpt2": make_gpt2, "resnet18": make_resnet18}
