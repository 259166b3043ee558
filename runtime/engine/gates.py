"""Who answers a run's gates."""

import json
from collections.abc import Awaitable, Callable

import msgspec

from runtime.documents.reading import read_documents
from runtime.system.lanes import compute
from runtime.system.secrets import scrub
from runtime.values.errors import InputError, MootError, Suspended
from runtime.values.gates import Answer, Gate, GatePolicy
from runtime.values.text import wellformed

GateCallback = Callable[[Gate], Awaitable[Answer | None]]
"""Returns the user's answer, or None to pause the run at this gate."""


class Gatekeeper:
    """With no policy, a callback is asked if there is one; otherwise all but consent is automatic.

    `answers`, by gate id, come before either.
    """

    def __init__(
        self,
        policy: GatePolicy | None = None,
        callback: GateCallback | None = None,
        answers: dict[str, Answer] | None = None,
    ) -> None:
        self._policy, self._callback, self._answers = policy, callback, answers or {}

    async def decide(self, gate: Gate) -> Answer | None:
        """None takes the gate's default."""
        answer = self._answers.get(gate.id)
        if answer is None and self._callback and self._policy in ("ask", None):
            try:
                answer = await self._callback(gate)
            except MootError:
                raise
            except Exception as error:
                raise MootError(f"The callback for the gate {gate.id} raised {error!r}.") from error
        elif answer is None and (self._policy == "auto" or not (self._policy or gate.consent)):
            return None
        if answer is None:
            raise Suspended("gate", f"The gate {gate.id} waits for an answer: {gate.question}")
        sound = _sound(gate, answer)
        size = sum(map(len, sound.documents.values()))
        return await compute("attach", size, lambda: _without_secrets(sound))


def _sound(gate: Gate, answer: Answer) -> Answer:
    """A recorded answer is final, so one that the debate could not use is refused before that."""
    try:
        written = json.dumps(msgspec.to_builtins(answer, enc_hook=str), ensure_ascii=False)
        answer = msgspec.json.decode(wellformed(written), type=Answer)
    except (msgspec.DecodeError, TypeError) as error:
        raise InputError(
            f"The gate {gate.id} takes an Answer, such as Answer(note=...). {error}."
        ) from None
    gate.validate(answer)
    return answer


def _without_secrets(answer: Answer) -> Answer:
    """Documents that are empty or pass a limit are refused here too."""
    read_documents(answer.attached)
    scrubbed = {name: scrub(text) for name, text in answer.documents.items()}
    return msgspec.structs.replace(answer, documents=scrubbed)
