"""Events to checksummed JSON lines and back, with each text stored once."""

import zlib
from collections.abc import Iterable
from typing import Any

import msgspec

from runtime.journal.events import FORMAT, Event, RunStarted
from runtime.values.errors import JournalError
from runtime.values.text import Text

_SEAL = b',"crc":"%08x"}'
_SEAL_LENGTH = len(_SEAL % 0)


class DamagedJournal(JournalError):
    """A line is not what was written. `events` holds everything before it."""

    def __init__(self, name: str, cause: str, events: list[Event]) -> None:
        self.line = len(events) + 1
        self.events = events
        advice = (
            f"`fork RUN --salvage` starts a new run from the {len(events)} events before it."
            if events
            else "Check that this is a Moot journal."
        )
        super().__init__(
            f"{name} is damaged at line {self.line}: {cause}. It was left untouched. {advice}"
        )


class _Header(msgspec.Struct):
    format: int = 0


class Codec:
    """Encodes or decodes one journal's lines, in order, remembering the texts seen so far.

    A `Text` is `[number, "the text"]` where it first appears, and the bare number afterwards.
    """

    def __init__(self, name: str = "The journal") -> None:
        self.events: list[Event] = []
        """Everything decoded so far."""
        self._name = name
        self._numbers: dict[Text, int] = {}
        self._texts: dict[int, Text] = {}
        self._encoder = msgspec.json.Encoder(enc_hook=self._encode_text)
        self._decoder = msgspec.json.Decoder(Event, dec_hook=self._decode_text)

    def encode(self, event: Event) -> bytes:
        """One line, without its line break."""
        body = self._encoder.encode(event)[:-1]
        return body + _SEAL % zlib.crc32(body)

    def decode(self, lines: Iterable[bytes]) -> list[Event]:
        """Read the journal's next lines, and return their events."""
        start = len(self.events)
        for line in lines:
            self.events.append(self._decode(line.rstrip(b"\r")))
        return self.events[start:]

    def _decode(self, line: bytes) -> Event:
        if not self.events:
            self._refuse_newer(line)
        if line[-_SEAL_LENGTH:] != _SEAL % zlib.crc32(line[:-_SEAL_LENGTH]):
            raise self._damaged("its checksum does not match")
        try:
            event: Event = self._decoder.decode(line)
        except (ValueError, RecursionError) as error:
            raise self._damaged(f"it is not a valid event ({error})") from None
        if event.seq != len(self.events) + 1:
            raise self._damaged(f"it holds event {event.seq}, so lines were lost or moved")
        if isinstance(event, RunStarted) == bool(self.events):
            raise self._damaged("a journal has one run_started event, on its first line")
        return event

    def _refuse_newer(self, line: bytes) -> None:
        try:
            found = msgspec.json.decode(line, type=_Header).format
        except (ValueError, RecursionError):
            return
        if found > FORMAT:
            raise JournalError(
                f"{self._name} has journal format {found}, and this release of Moot reads up to "
                f"format {FORMAT}. Upgrade Moot to open it."
            )

    def _damaged(self, cause: str) -> DamagedJournal:
        return DamagedJournal(self._name, cause, self.events)

    def _encode_text(self, text: Text) -> int | tuple[int, str]:
        if (number := self._numbers.get(text)) is not None:
            return number
        number = self._numbers[text] = len(self._numbers)
        return number, str(text)

    def _decode_text(self, _type: type, stored: Any) -> Text:
        match stored:
            case int() if stored in self._texts:
                return self._texts[stored]
            case [int(number), str(content)] if number == len(self._texts):
                text = self._texts[number] = Text(content)
                self._numbers[text] = number
                return text
        raise ValueError("it refers to a text that the journal does not hold")


def plain(value: object) -> Any:
    """Any event or value as JSON-ready builtins, with its texts written out."""
    return msgspec.to_builtins(value, enc_hook=str)
