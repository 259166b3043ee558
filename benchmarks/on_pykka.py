"""The skeleton on Pykka, which gives each actor a thread."""

import threading

import pykka

from benchmarks.measuring import Timing, timed
from benchmarks.skeleton import LEAD, SEATS, USER, Letter, Party, holding, model, opening


class Speaker(pykka.ThreadingActor):
    def __init__(self, name: str, refs: dict[str, pykka.ActorRef], done: threading.Event) -> None:
        super().__init__()
        self._party, self._refs, self._done = Party(name), refs, done

    def on_receive(self, message: Letter) -> None:
        for letter in self._party.answer(message):
            letter.text = letter.text or model()
            if letter.recipient == USER:
                self._done.set()
            else:
                self._refs[letter.recipient].tell(letter)


def _debate() -> None:
    refs, done = dict[str, pykka.ActorRef](), threading.Event()
    for name in (LEAD, *SEATS):
        refs[name] = Speaker.start(name, refs, done)
    refs[LEAD].tell(opening())
    done.wait()
    for ref in refs.values():
        ref.stop()


def debates(count: int) -> Timing:
    _debate()
    with holding(count) as timing:
        for _ in range(count):
            _debate()
    return timing


class Player(pykka.ThreadingActor):
    def on_receive(self, message: tuple[int, pykka.ActorRef, threading.Event]) -> None:
        left, other, done = message
        if left:
            other.tell((left - 1, self.actor_ref, done))
        else:
            done.set()


def round_trips(count: int) -> Timing:
    """A `tell` each way, which costs Pykka less than an `ask` and its future."""
    first, second, done = Player.start(), Player.start(), threading.Event()
    with timed(count) as timing:
        first.tell((2 * count, second, done))
        done.wait()
    pykka.ActorRegistry.stop_all()
    return timing
