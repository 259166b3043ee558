"""The embedded model as a provider.

Sampling is seeded from the request, so on one machine the same calls in the same order give the
same replies. The engine is a child without the user's keys, on a loopback port with a random key.
"""

import os
from collections.abc import Callable
from contextlib import aclosing
from importlib.util import find_spec
from typing import Any

from runtime.models.provider import Progress, ProviderError
from runtime.models.providers.local.download import (
    DEFAULT_REPO,
    Download,
    check_gguf,
    is_repository,
    model_path,
)
from runtime.models.providers.local.grammar import grammar_for
from runtime.models.providers.local.messages import Completed, Failed, Message, Piece, Ready
from runtime.models.providers.local.prose import has_foreign_letters, mend
from runtime.models.providers.local.queue import CallQueue
from runtime.models.providers.local.sizing import BASE_CONTEXT, memory, profile_for
from runtime.system.children import ChildDied, PythonChild, wait_in_thread
from runtime.values.calls import Profile, Reply, Request, Stop, Usage
from runtime.values.errors import InputError
from runtime.values.text import EMPTY, Text

_EXTRA = ("xllamacpp", "gguf", "huggingface_hub", "numpy")
_HUB_VARIABLES = ("HF_", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_")

_SPINS = "3000"
"""How long a thread spins for the others before it sleeps.

OpenMP's default, 300,000, stalls the engine on a busy machine. With 300, waking the threads
slows writing by a third.
"""

_SAMPLING = {
    # DRY comes after the filters, so it chooses only among likely tokens. Before them, it can
    # push the model to any token at all, and sentences break off.
    "samplers": ["top_k", "min_p", "dry", "temperature"],
    "temperature": 0.6,
    "top_k": 40,
    "min_p": 0.03,
    # DRY penalises only the continuation of a repeated phrase. A penalty on single tokens would
    # also turn a vote away from whichever option the prompt names most.
    "dry_multiplier": 0.8,
    "dry_allowed_length": 3,
    "dry_penalty_last_n": 256,  # It sees the prompt too, whose terms a reply must be free to use.
    "dry_sequence_breakers": list('"0123456789'),  # Figures and choices are left alone.
    # Shorter sentences, so that few meet the word limit halfway.
    "logit_bias": [[".", 1.0]],
}


def is_installed() -> bool:
    """Whether the `local` extra is there."""
    return all(find_spec(name) for name in _EXTRA)


class LocalProvider:
    """A model on this machine. It is downloaded and loaded when first needed.

    `source` is a hub repository, a GGUF file, or None for the default.
    """

    def __init__(
        self, source: str | None = None, on_download: Callable[[Download], None] | None = None
    ) -> None:
        if not is_installed():
            raise InputError(
                "The embedded model needs the `local` extra, which is not installed. "
                'In a clone of Moot, run: pip install ".[local]"'
            )
        self._source = source or DEFAULT_REPO
        self._path = model_path(self._source)
        if not is_repository(self._source):
            check_gguf(self._path)
        self._on_download = on_download
        self._queue = CallQueue()
        self._engine: PythonChild | None = None
        self._profile: Profile | None = None

    async def profile(self) -> Profile:
        if self._profile is None:
            async with self._queue.turn():
                await self._running()
        assert self._profile
        return self._profile

    async def complete(self, request: Request, progress: Progress) -> Reply:
        progress.queued()
        pieces = [request.system, *(text for b in request.blocks for text in (b.label, b.body))]
        async with self._queue.turn(pieces):
            try:
                engine = await self._running()
            except InputError as error:
                raise ProviderError(str(error)) from None
            progress.taken()
            try:
                return await self._reply(engine, request, progress)
            except ChildDied as death:
                await self.aclose()
                message = f"The embedded model's process ended with {death}. Is memory short?"
                raise ProviderError(message, retryable=True) from None
            except BaseException:
                # Ending the engine is the only way to stop it in the middle of a prompt.
                await self.aclose()
                raise

    async def aclose(self) -> None:
        engine, self._engine = self._engine, None
        if engine:
            await engine.aclose()

    async def _reply(self, engine: PythonChild, request: Request, progress: Progress) -> Reply:
        profile = await self.profile()
        limit = room = min(request.max_tokens, profile.max_output)
        usage = Usage()
        # A grammar counts words, not tokens. If they ran out all the same, ask for fewer words.
        for _ in range(2):
            text, end = await _generate(engine, _job(request, room, limit), progress)
            usage += Usage(input=end.read, cache_read=end.reused, output=end.written)
            if not end.cut:
                return Reply(Text(text.strip()), "end", usage)
            if not end.written:
                return Reply(EMPTY, "context", usage)
            room = end.written // 2
        stop: Stop = "length" if end.written >= limit else "context"
        return Reply(Text(text.strip()), stop, usage)

    async def _running(self) -> PythonChild:
        if self._engine is None:
            if is_repository(self._source) and not self._path.exists():
                await self._fetch()
            env = {"GOMP_SPINCOUNT": _SPINS} | _variables("GOMP_")
            context = max(self._profile.context if self._profile else 0, BASE_CONTEXT)
            self._engine = PythonChild(f"{__package__}.engine", str(self._path), context, env=env)
            try:
                model = await self._loaded(self._engine)
            except BaseException:
                await self.aclose()
                raise
            self._profile = self._profile or profile_for(model, memory())
            if self._profile.context > context:
                await self.aclose()
                return await self._running()
        return self._engine

    async def _loaded(self, engine: PythonChild) -> Ready:
        try:
            message = await wait_in_thread(engine.receive, Message)
        except ChildDied as death:
            message = Failed(f"the engine ended with {death}")
        if isinstance(message, Ready):
            return message
        assert isinstance(message, Failed)
        if "libgomp" in message.cause:
            advice = "Install the OpenMP library (libgomp1 on Debian and Ubuntu)."
        else:
            advice = "The file may be damaged, or too large for this machine's memory."
            if is_repository(self._source):
                advice += " Delete it to download it again."
        cause = message.cause.rstrip(".")
        raise InputError(f"Cannot load the model {self._path}: {cause}. {advice}")

    async def _fetch(self) -> None:
        env = _variables(*_HUB_VARIABLES)
        child = PythonChild(f"{__package__}.fetch", self._source, str(self._path), env=env)
        async with aclosing(child):
            try:
                while isinstance(message := await wait_in_thread(child.receive, Message), Download):
                    if self._on_download:
                        self._on_download(message)
            except ChildDied as death:
                message = Failed(f"The download of {self._source} ended with {death}. Try again.")
        if isinstance(message, Failed):
            raise InputError(message.cause)


def _variables(*prefixes: str) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.upper().startswith(prefixes)}


def _job(request: Request, room: int, limit: int) -> dict[str, Any]:
    """A chat completion whose grammar aims at `room` tokens, and which is cut at `limit`."""
    turns = (("system", request.system), ("user", request.prompt))
    return _SAMPLING | {
        # The tokenizer would take `<|im_end|>` in a document for the end of the message.
        "messages": [
            {"role": r, "content": text.replace("<|", "< |")} for r, text in turns if text
        ],
        "grammar": grammar_for(
            request.shape, request.json_schema, room, foreign=has_foreign_letters(request.prompt)
        ),
        "max_tokens": limit,
        "seed": int(request.digest, 16) % 2**31,
    }


async def _generate(
    engine: PythonChild, job: dict[str, Any], progress: Progress
) -> tuple[str, Completed]:
    await wait_in_thread(engine.send, job)
    text, shown = "", 0
    while isinstance(message := await wait_in_thread(engine.receive, Message), Piece):
        text = mend(text + message.text)
        settled = max(shown, text.rfind(" "))  # `mend` may yet take back the last word.
        progress.content(text[shown:settled])
        shown = settled
    if isinstance(message, Failed):
        raise ProviderError(f"The embedded model failed: {message.cause}")
    assert isinstance(message, Completed)
    if rest := text[shown:]:
        progress.content(rest)
    return text, message
