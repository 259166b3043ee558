"""Turns a SmolLM2-style safetensors checkpoint into a Q8_0 GGUF file."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from runtime.values.errors import InputError

DESCRIPTION_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")

_Q8_0 = gguf.GGMLQuantizationType.Q8_0
_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}


def check_convertible(folder: Path, name: str) -> None:
    """Refuse, from the description files alone, a model that would convert to nonsense."""
    config, tokenizer, chat = _description(folder)
    steps = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])
    if config.get("model_type") != "llama":
        cause = f"its architecture is {config.get('model_type')}, not llama"
    elif config.get("rope_scaling") or config.get("attention_bias") or config.get("mlp_bias"):
        cause = "it uses scaled rotary positions or biases"
    elif [step["type"] for step in steps] != ["Digits", "ByteLevel"]:
        cause = "its tokenizer is not of the SmolLM2 kind"
    elif not isinstance(chat.get("chat_template"), str):
        cause = "it has no chat template"
    else:
        return
    raise unconvertible(name, cause)


def unconvertible(name: str, cause: str) -> InputError:
    return InputError(
        f"Cannot convert {name}: {cause}. Name a repository that holds a chat model as GGUF "
        "files (its name usually ends in -GGUF), or a .gguf file."
    )


def convert(folder: Path, target: Path, on_read: Callable[[int], None]) -> None:
    """Write the checkpoint in `folder` to `target`, reporting each tensor's size in bytes."""
    config, tokenizer, chat = _description(folder)
    writer = gguf.GGUFWriter(target, "llama")
    _add_dimensions(writer, config)
    _add_tokenizer(writer, config, tokenizer, chat)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for shard in sorted(folder.glob("*.safetensors")):
        for name, weights, size in _tensors(shard):
            if name.endswith("q_proj.weight"):
                weights = _interleave(weights, config["num_attention_heads"])
            elif name.endswith("k_proj.weight"):
                weights = _interleave(weights, config["num_key_value_heads"])
            renamed = names.get_name(name, try_suffixes=(".weight",))
            if renamed is None:
                raise ValueError(f"unknown tensor {name}")
            if weights.ndim == 2:
                writer.add_tensor(renamed, gguf.quantize(weights, _Q8_0), raw_dtype=_Q8_0)
            else:
                writer.add_tensor(renamed, weights)
            on_read(size)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _description(folder: Path) -> list[dict[str, Any]]:
    return [json.loads((folder / name).read_bytes()) for name in DESCRIPTION_FILES]


def _add_dimensions(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base((config.get("rope_parameters") or config)["rope_theta"])


def _add_tokenizer(
    writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any], chat: dict[str, Any]
) -> None:
    added = tokenizer["added_tokens"]
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    tokens = [f"[PAD{index}]" for index in range(config["vocab_size"])]
    types = [gguf.TokenType.UNUSED] * len(tokens)
    for text, index in ids.items():
        tokens[index], types[index] = text, gguf.TokenType.NORMAL
    for token in added:
        kind = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        types[token["id"]] = kind
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat["chat_template"])


def _tensors(shard: Path) -> Iterator[tuple[str, NDArray[np.float32], int]]:
    """Each tensor's name, values and stored size. NumPy has no bfloat16, so this reads by hand."""
    with shard.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        header.pop("__metadata__", None)
        base = file.tell()
        for name, entry in header.items():
            start, end = entry["data_offsets"]
            file.seek(base + start)
            values = np.frombuffer(file.read(end - start), _STORED_AS[entry["dtype"]])
            if entry["dtype"] == "BF16":
                values = (values.astype(np.uint32) << 16).view(np.float32)
            yield name, values.astype(np.float32, copy=False).reshape(entry["shape"]), end - start


def _interleave(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Transformers rotates the two halves of a head; llama.cpp rotates neighbouring pairs."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
