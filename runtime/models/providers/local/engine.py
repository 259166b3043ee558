"""The child that runs llama.cpp. No other module imports xllamacpp."""

import json
import os
import secrets
import urllib.request
from typing import Any

from runtime.models.providers.local.messages import Completed, Failed, Piece, Ready
from runtime.models.providers.local.sizing import BASE_CONTEXT
from runtime.system.children import Parent

_SAVED_PROMPTS_MIB = 1024
_BATCH = 512


def main(parent: Parent, path: str, context: int) -> None:
    try:
        _serve(parent, path, context)
    except Exception as error:
        parent.send(Failed(str(error)))


def _serve(parent: Parent, path: str, context: int) -> None:
    import xllamacpp  # type: ignore[import-untyped]

    key = secrets.token_hex()
    server = xllamacpp.Server(_configure(xllamacpp.CommonParams(), path, context, key))
    parent.send(_describe(server.listening_address, key, path, context))
    while True:
        parent.send(_complete(server, parent.receive(dict), parent))


def _configure(params: Any, path: str, context: int, key: str) -> Any:
    params.model.path = path
    params.n_ctx = context
    params.n_parallel = 1
    params.fit_params = False
    params.warmup = False
    # On a CPU, flash attention reads a quarter faster but writes at half the speed.
    params.flash_attn_type = 0
    params.verbosity = -1
    # Without similarity matching the slot looks among the saved prompts for every request, so a
    # seat's own history is not read again after another seat has spoken.
    params.cache_ram_mib = _SAVED_PROMPTS_MIB
    params.slot_prompt_similarity = 0.0
    # The engine cannot be kept from listening on loopback, so lock it.
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [key]
    params.ui = False
    params.offline = True
    if hasattr(os, "sched_getaffinity") and (cores := len(os.sched_getaffinity(0))) <= 4:
        # The default counts the host's physical cores: wrong in small containers and VMs.
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = cores
    return params


def _describe(address: str, key: str, path: str, context: int) -> Ready:
    request = urllib.request.Request(f"{address}/v1/models")
    request.add_header("Authorization", f"Bearer {key}")
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        meta = json.load(response)["data"][0]["meta"]
    trained = meta["n_ctx_train"]
    token_bytes = _token_bytes(path) if trained > context == BASE_CONTEXT else 0
    return Ready(trained, meta["n_params"], meta["size"], token_bytes)


def _token_bytes(path: str) -> int:
    """Each layer's keys and values in 16 bits, and a batch's attention scores in 32."""
    from gguf import GGUFReader

    fields = GGUFReader(path).fields
    family = fields["general.architecture"].contents()

    def number(key: str) -> int:
        field = fields.get(f"{family}.{key}")
        value = field.contents() if field else 0
        return int(max(value) if isinstance(value, list) else value)  # Some differ by layer.

    if not (heads := number("attention.head_count")):
        return 0
    width = number("attention.key_length") or number("embedding_length") // heads
    kept = number("block_count") * (number("attention.head_count_kv") or heads) * width
    return 2 * 2 * kept + 4 * heads * _BATCH


def _complete(server: Any, body: dict[str, Any], parent: Parent) -> Completed | Failed:
    last: dict[str, Any] = {}

    def receive(chunks: dict[str, Any] | list[dict[str, Any]]) -> None:
        for chunk in chunks if isinstance(chunks, list) else [chunks]:
            last.update(chunk)
            for choice in chunk.get("choices", ()):
                last["finish_reason"] = choice["finish_reason"]
                if text := choice["delta"].get("content"):
                    parent.send(Piece(text))

    server.handle_chat_completions(body | {"stream": True}, receive)
    if not last.get("finish_reason"):
        error = last.get("error", last)
        if error.get("type") == "exceed_context_size_error":
            return Completed(cut=True)
        return Failed(error.get("message", "no reply"))
    counts = last["timings"]
    cut = last["finish_reason"] == "length"
    return Completed(cut, counts["prompt_n"], counts["cache_n"], counts["predicted_n"])
