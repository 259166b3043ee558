"""Events to checksummed JSON lines and back, with each text stored once."""

import json
import secrets
import zlib
from collections.abc import Iterable
from typing import Any

import msgspec

from runtime.journal.events import FORMAT, Event, RunStarted
from runtime.journal.repeats import Copies, Repeats
from runtime.values.errors import JournalError
from runtime.values.text import EMPTY, LONG, Text, stretches, wellformed

_SEAL = b',"crc":"%08x"}'
_SEAL_LENGTH = len(_SEAL % 0)
_REPEATS = b',"repeats":'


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


class _Folded(msgspec.Struct):
    repeats: Copies = {}


class _Texts:
    """msgspec's hooks for `Text`. As the codec's own methods they would make it a cycle."""

    def __init__(self) -> None:
        self.numbers: dict[Text, int] = {}
        self.unread = 0
        """How many more texts were encoded than ticked off."""
        self._texts: dict[int, Text] = {}
        self._long: list[tuple[str, Text]] = []

    def encode(self, text: Text) -> int | tuple[int, str]:
        self.unread += 1
        if (number := self.numbers.get(text)) is not None:
            return number
        number = self.numbers[text] = len(self.numbers)
        if len(text) <= LONG:
            return number, str(text)
        self._long.append((stand_in := secrets.token_hex(), text))
        return number, stand_in

    def begin(self) -> None:
        self.unread = 0
        self._long.clear()

    def written_out(self, line: bytes) -> list[bytes]:
        """The line in parts, since encoding a long text in one call would stop other threads."""
        parts = []
        for stand_in, text in self._long:
            before, _, line = line.partition(stand_in.encode())
            parts += [before, *(msgspec.json.encode(each)[1:-1] for each in stretches(text))]
        return [*parts, line]

    def decode(self, _type: type, stored: Any) -> Text:
        match stored:
            case int() if stored in self._texts:
                return self._texts[stored]
            case [int(number), str(content)] if number == len(self._texts):
                text = self._texts[number] = Text(content)
                self.numbers[text] = number
                return text
        raise ValueError("it refers to a text that the journal does not hold")

    def tick_off(self, _type: type, stored: object) -> Text:
        if not isinstance(stored, int | list):
            raise ValueError("it holds no text where one is declared")
        self.unread -= 1
        return EMPTY


class Codec:
    """Encodes or decodes one journal's lines, in order, remembering the texts seen so far.

    A `Text` is `[number, "the text"]` where it first appears, and the bare number afterwards.
    A journal that began in format 1 goes on in it, and so gets no `repeats`.
    """

    def __init__(self, name: str = "The journal") -> None:
        self.events: list[Event] = []
        """Everything decoded so far."""
        self._name = name
        self._texts = texts = _Texts()
        self._format = FORMAT
        self._repeats = Repeats()
        self._encoder = msgspec.json.Encoder(enc_hook=texts.encode)
        self._decoder = msgspec.json.Decoder(Event, dec_hook=texts.decode)
        self._proofreader = msgspec.json.Decoder(Event, dec_hook=texts.tick_off)

    def encode(self, event: Event) -> bytes:
        """One line, without its line break. An event that would not read back is refused."""
        known = len(self._texts.numbers)
        try:
            line = self._encode(event)
        except (msgspec.DecodeError, TypeError, ValueError):
            # A `Text` stands where a `str` is declared, or the reverse, or a string is malformed.
            while len(self._texts.numbers) > known:
                self._texts.numbers.popitem()
            written = wellformed(json.dumps(plain(event), ensure_ascii=False))
            line = self._encode(
                msgspec.json.decode(written, type=Event, dec_hook=lambda _, s: Text(s))
            )
        parts, checksum = self._texts.written_out(line[:-1]), 0
        for part in parts:
            checksum = zlib.crc32(part, checksum)
        return b"".join([*parts, _SEAL % checksum])

    def _encode(self, event: Event) -> bytes:
        # msgspec encodes by value but decodes by declared type, and one line on which the two
        # disagree would make every later line unreadable. So each is read before it is stored.
        self._texts.begin()
        folded, copies = self._repeats.fold(event)
        line = self._encoder.encode(folded)
        self._proofreader.decode(line)
        if self._texts.unread:
            raise ValueError("it holds a text in a field of another type")
        self._remember(event)
        return line[:-1] + _REPEATS + msgspec.json.encode(copies) + b"}" if copies else line

    def _remember(self, event: Event) -> None:
        if isinstance(event, RunStarted):
            self._format = event.format
        if self._format > 1:
            self._repeats.remember(event)

    def decode(self, lines: Iterable[bytes]) -> list[Event]:
        """Read the journal's next lines, and return their events."""
        start = len(self.events)
        for line in lines:
            self.events.append(self._decode(line.rstrip(b"\r")))
        return self.events[start:]

    def _decode(self, line: bytes) -> Event:
        if not self.events:
            self._refuse_newer(line)
        if line[-_SEAL_LENGTH:] != _SEAL % zlib.crc32(memoryview(line)[:-_SEAL_LENGTH]):
            raise self._damaged("its checksum does not match")
        try:
            event: Event = self._decoder.decode(line)
            if _REPEATS in line:
                event = self._repeats.unfold(event, msgspec.json.decode(line, type=_Folded).repeats)
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            raise self._damaged(f"it is not a valid event ({error})") from None
        if event.seq != len(self.events) + 1:
            raise self._damaged(f"it holds event {event.seq}, so lines were lost or moved")
        if isinstance(event, RunStarted) == bool(self.events):
            raise self._damaged("a journal has one run_started event, on its first line")
        self._remember(event)
        return event

    def _refuse_newer(self, line: bytes) -> None:
        try:
            found = msgspec.json.decode(line, type=_Header).format
        except (msgspec.DecodeError, ValueError, RecursionError):
            return
        if found > FORMAT:
            raise JournalError(
                f"{self._name} has journal format {found}, and this release of Moot reads up to "
                f"format {FORMAT}. Upgrade Moot to open it."
            )

    def _damaged(self, cause: str) -> DamagedJournal:
        return DamagedJournal(self._name, cause, self.events)


def plain(value: object) -> Any:
    """Any event or value as JSON-ready builtins, with its texts written out."""
    return msgspec.to_builtins(value, enc_hook=str)
