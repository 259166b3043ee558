import pytest
import trio

from runtime.journal.codec import plain
from runtime.journal.effects import Effects
from runtime.journal.events import Decided, Flagged, Message, Quote
from runtime.journal.journal import Journal
from runtime.journal.store import MemoryStore
from runtime.values.errors import JournalError
from runtime.values.text import Text
from tests.support.store_contract import NOTES, message, run_started


class Disk(MemoryStore):
    """Takes a second to commit, and fails once when told to."""

    durable = 0
    failing = None

    def append(self, line):
        self._maybe_fail("append")
        super().append(line)

    async def commit(self):
        covered = len(self.lines)
        await trio.sleep(1)
        self._maybe_fail("commit")
        self.durable = covered

    def _maybe_fail(self, step):
        if self.failing == step:
            self.failing = None
            raise JournalError("The disk is full.")


@pytest.fixture
def disk():
    return Disk()


@pytest.fixture
def journal(disk):
    journal = Journal(disk, clock=lambda: 12.3456)
    journal.append(run_started())
    return journal


def test_events_are_numbered_and_stamped(journal):
    event = journal.append(message("1"))
    assert (event.seq, event.at) == (2, 12.346)


def test_a_text_is_stored_once_even_across_a_resume(journal, disk):
    journal.append(message("1"))
    Journal(disk).append(message("2", Text(str(NOTES))))
    assert b"".join(disk.lines).count("Línea".encode()) == 1
    assert Journal(disk).find(Message, "2").text == NOTES


def test_the_first_event_of_a_kind_and_key_is_final(journal, disk):
    first = journal.once(Decided(key="k", value=1))
    resumed, recalled = Journal(disk), []
    resumed.on_recall = recalled.append
    assert resumed.once(Decided(key="k", value=2)) == first
    assert resumed.once(message("k")).seq == 3
    assert recalled == [first]


@pytest.mark.parametrize(
    "event",
    [
        message("1", "a plain string where a Text is declared"),
        message("1", quotes=(Quote(Text("a Text where a string is declared")),)),
        message("1", fields={"new": Text("a Text in free-form data"), Text("known"): NOTES}),
    ],
)
def test_whichever_kind_of_string_is_written_it_reads_back(journal, disk, event):
    journal.append(event)
    journal.append(message("2", Text("later")))
    assert plain(Journal(disk).events) == plain(journal.events)


def test_a_lone_surrogate_does_not_end_the_run(journal, disk):
    journal.append(message("1", Text("new"), fields={"file": "caf\udce9.md"}))
    event = Journal(disk).find(Message, "1")
    assert (event.text, event.fields) == ("new", {"file": "caf\ufffd.md"})


def test_an_event_that_could_not_be_read_back_is_never_written(journal, disk):
    with pytest.raises(JournalError, match="Cannot journal"):
        journal.append(Flagged(key="k", kind="k", text=None))
    assert Journal(disk).events == journal.events


@pytest.mark.parametrize("step", ["append", "commit"])
async def test_one_failed_write_ends_all_appends(journal, disk, step, autojump_clock):
    async def write(key):
        journal.append(message(key))
        await journal.commit()

    disk.failing = step
    for key in "12":
        with pytest.raises(JournalError, match="disk is full"):
            await write(key)
    with pytest.raises(JournalError, match="disk is full"):
        await journal.commit()
    assert len(disk.lines) == len(journal.events) == (1 if step == "append" else 2)


async def test_followers_get_what_comes_after_their_place(journal, autojump_clock):
    seen = []

    async def follow():
        seen.append(await journal.after(1))

    assert await journal.after(0) == journal.events
    async with trio.open_nursery() as nursery:
        nursery.start_soon(follow)
        nursery.start_soon(follow)
        await trio.sleep(1)
        event = journal.append(message("1"))
    assert seen == [[event], [event]]


class Coin:
    """An outside effect that takes ten seconds and counts how often it is caused."""

    def __init__(self, journal, nursery):
        self.effects = Effects(journal, nursery)
        self.tosses = 0
        self.faults = []

    async def toss(self, key="k"):
        async def cause():
            self.tosses += 1
            await trio.sleep(10)
            if self.faults:
                raise self.faults.pop()
            return self.effects.journal.append(Decided(key=key, value=self.tosses))

        return await self.effects.once(Decided, key, cause)


async def test_an_effect_is_durable_when_it_returns_and_never_caused_again(
    journal, disk, nursery, autojump_clock
):
    event = await Coin(journal, nursery).toss()
    assert disk.durable == event.seq
    resumed = Coin(Journal(disk), nursery)
    assert await resumed.toss() == event
    assert resumed.tosses == 0


@pytest.mark.parametrize("patience", [5, 10.5], ids=["in flight", "appended but not durable"])
async def test_an_effect_outlives_whoever_asked_for_it(
    journal, disk, nursery, patience, autojump_clock
):
    coin = Coin(journal, nursery)
    with trio.move_on_after(patience):
        await coin.toss()
    event = await coin.toss()
    assert (coin.tosses, disk.durable, trio.current_time()) == (1, event.seq, 11)


async def test_a_failed_effect_reaches_every_waiter_and_frees_its_key(
    journal, nursery, autojump_clock
):
    coin = Coin(journal, nursery)
    coin.faults.append(ConnectionError())

    async def fail():
        with pytest.raises(ConnectionError):
            await coin.toss()

    async with trio.open_nursery() as waiters:
        waiters.start_soon(fail)
        waiters.start_soon(fail)
    assert (await coin.toss()).value == 2


async def test_after_a_failed_commit_no_effect_is_returned_or_caused(
    journal, disk, nursery, autojump_clock
):
    coin = Coin(journal, nursery)
    disk.failing = "commit"
    for key in ("k", "k", "another"):
        with pytest.raises(JournalError):
            await coin.toss(key)
    assert coin.tosses == 1


async def test_a_cancelled_run_causes_no_new_effect(journal, autojump_clock):
    async with trio.open_nursery() as run:
        coin = Coin(journal, run)
        run.cancel_scope.cancel()
        with trio.move_on_after(1, shield=True):
            await coin.toss()
    assert coin.tosses == 0


async def test_an_effect_whose_commit_was_cancelled_is_never_handed_out(
    journal, disk, autojump_clock
):
    with trio.move_on_after(10.5):
        async with trio.open_nursery() as run:
            coin = Coin(journal, run)
            await coin.toss()
    assert (len(journal.events), disk.durable) == (2, 0)
    with trio.move_on_after(60) as late:
        await coin.toss()
    assert late.cancelled_caught
