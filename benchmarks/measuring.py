"""Clocks, contenders that take turns in processes of their own, and figures with targets."""

import gc
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from pkgutil import resolve_name
from typing import Any, NamedTuple


class Figure(NamedTuple):
    """With neither bound, it is for information."""

    name: str
    value: float
    unit: str
    most: float | None = None
    least: float | None = None

    @property
    def missed(self) -> bool:
        over = self.most is not None and self.value > self.most
        return over or (self.least is not None and self.value < self.least)

    def __str__(self) -> str:
        line = f"  {self.name:<56}{self.value:>9.2f} {self.unit:<4}"
        for words, bound in (("at most", self.most), ("at least", self.least)):
            if bound is not None:
                line += f"{f'{words} {bound:g}':<14}{'MISSED' if self.missed else 'met'}"
        return line.rstrip()


@dataclass
class Timing:
    """Milliseconds for each operation. CPU is that of every thread, in user and kernel mode."""

    cpu: float = 0.0
    wall: float = 0.0


@contextmanager
def timed(operations: int) -> Iterator[Timing]:
    gc.collect()
    timing, wall, cpu = Timing(), time.perf_counter(), time.process_time()
    yield timing
    timing.cpu = (time.process_time() - cpu) * 1000 / operations
    timing.wall = (time.perf_counter() - wall) * 1000 / operations


class Contender:
    """A function in this package that returns a `Timing`, named as `module:function`.

    Only the process that runs it imports the module, so no runtime pays for another's heap.
    """

    def __init__(self, name: str, *arguments: object, **keywords: object) -> None:
        self.module = name.partition(":")[0]
        self._name, self._arguments, self._keywords = name, arguments, keywords

    def __call__(self) -> Any:
        function: Callable[..., Any] = resolve_name(f"{__package__}.{self._name}")
        return function(*self._arguments, **self._keywords)


class Arena(ExitStack):
    """Keeps one warm process for each module."""

    def __init__(self, rounds: int) -> None:
        super().__init__()
        self.rounds = rounds
        self._processes: dict[str, ProcessPoolExecutor] = {}

    def run(self, contender: Contender) -> Any:
        if contender.module not in self._processes:
            process = ProcessPoolExecutor(1, get_context("spawn"))
            self._processes[contender.module] = self.enter_context(process)
        return self._processes[contender.module].submit(contender).result()

    def race(self, contenders: Mapping[str, Contender]) -> dict[str, Timing]:
        """Each one's medians. They take turns, so that a busy spell slows them all."""
        timings: dict[str, list[Timing]] = {name: [] for name in contenders}
        for _ in range(self.rounds):
            for name, contender in contenders.items():
                timings[name].append(self.run(contender))
        return {
            name: Timing(
                statistics.median(timing.cpu for timing in several),
                statistics.median(timing.wall for timing in several),
            )
            for name, several in timings.items()
        }
