"""A gate, put to the user at the terminal."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec
import trio
from msgspec.structs import replace
from rich.console import Console

from runtime.cli.format.prose import show_prose
from runtime.cli.session.keyboard import Keyboard, typed_path
from runtime.cli.terminal import command_line, counted, inert, one_line, tell
from runtime.documents.reading import read_documents
from runtime.values.errors import InputError
from runtime.values.gates import Answer, Gate, GateItem


def show_gate(console: Console, gate: Gate, answer: Answer) -> None:
    """The gate as `answer` would leave it."""
    console.print(inert(f"\nGate: {gate.id}"), style="bold cyan")
    for turn in gate.turns if gate.kind == "note" else ():
        _show(console, turn.label, turn.text)
    for number, item in enumerate(gate.items, 1):
        title = f"{number}. {item.label}" + (f" (id: {item.id})" if item.id != str(number) else "")
        if item.id in answer.deselect:
            console.print(inert(f"\n{title}: deselected. {answer.deselect[item.id]}"), style="dim")
        else:
            title += " (edited)" if item.id in answer.edits else ""
            _show(console, title, answer.edits.get(item.id, item.text))
    console.print()
    if answer.note:
        console.print(inert(f"Your note: {answer.note}"))
    if answer.documents:
        console.print(inert(f"Attached: {', '.join(answer.documents)}"))
    if gate.warning:
        console.print(inert(f"Warning: {gate.warning}"), style="yellow")
    console.print(inert(gate.question), style="bold")


def _show(console: Console, title: str, text: str) -> None:
    console.print(inert(f"\n{title}"), style="bold")
    show_prose(console, text, indent=3)


class _Action(NamedTuple):
    key: str
    name: str
    do: Callable[[str], Awaitable[bool | None]]
    """Takes what was typed after the key. True closes the gate."""


class GatePrompt:
    """Builds one gate's answer, a change at a time. A change that does not fit is not made."""

    def __init__(self, gate: Gate, console: Console, keyboard: Keyboard) -> None:
        self._gate, self._console, self._keyboard = gate, console, keyboard
        self._answer = gate.default
        offers, items = gate.offers, gate.items
        every = (
            (items and "edits" in offers, _Action("e", "edit", self._edit)),
            (items and "deselect" in offers, _Action("d", "deselect", self._deselect)),
            ("redo" in offers, _Action("r", "reframe", self._reframe)),
            (True, _Action("a", "add a note", self._note)),
            ("documents" in offers, _Action("f", "file to attach", self._attach)),
            (gate.turns, _Action("t", "turns behind this", self._read)),
            (items, _Action("s", "show again", self._again)),
            (True, _Action("p", "pause", self._pause)),
            (True, _Action("q", "quit for good", self._decline)),
        )
        self._actions = [action for offered, action in every if offered]

    async def hold(self) -> Answer | None:
        """None pauses the run."""
        self._keyboard.forget()
        show_gate(self._console, self._gate, self._answer)
        try:
            while not await self._step():
                pass
        except EOFError:
            if self._answer != self._gate.default:
                kept = command_line(["--answer", msgspec.json.encode(self._answer).decode()])
                tell(f"To keep your changes, resume with: {kept}")
            return None
        return self._answer

    async def _step(self) -> bool | None:
        approve = "approve" if self._gate.items else "go on"
        keys = [f"[Enter] {approve}", *(f"[{a.key}] {a.name}" for a in self._actions)]
        self._menu(keys)
        word, _, rest = (await self._keyboard.line(">")).partition(" ")
        word, rest = word.casefold(), rest.strip()
        if word[1:].isdecimal():
            word, rest = word[0], word[1:]
        if word in ("", "y", "yes") and not rest:
            return True
        if word in ("n", "no") and self._gate.kind == "confirm":
            word = "q"
        try:
            for action in self._actions:
                # Only a number may follow, so that a sentence is never taken for a command.
                named = word in (action.key, action.name.split()[0])
                if named and (not rest or rest.isdecimal()):
                    return await action.do(rest)
            raise InputError("That is none of the choices. Type one letter, then Enter.")
        except InputError as error:
            self._console.print(inert(str(error)), style="red")
            return False

    def _menu(self, keys: list[str]) -> None:
        lines = [keys[0]]
        for key in keys[1:]:
            if len(lines[-1]) + len(key) + 2 > self._console.width:
                lines.append(key)
            else:
                lines[-1] += f"  {key}"
        self._console.print("\n".join(lines), style="cyan")

    def _change(self, said: str, **changes: Any) -> None:
        changed = replace(self._answer, **changes)
        self._gate.validate(changed)
        self._answer = changed
        self._console.print(inert(said), style="green")

    async def _item(self, items: Sequence[GateItem], given: str) -> GateItem:
        return items[await self._which([item.label for item in items], given)]

    async def _which(self, names: Sequence[str], given: str = "") -> int:
        if len(names) == 1 and not given:
            return 0
        if not given:
            for number, name in enumerate(names, 1):
                tell(f"  {number}. {one_line(name, 70)}")
            given = await self._keyboard.line("Which?")
        for index, name in enumerate(names):
            if given.casefold() in (str(index + 1), name.casefold()):
                return index
        raise InputError(f"Nothing was chosen. The numbers go from 1 to {len(names)}.")

    async def _edit(self, given: str) -> None:
        item = await self._item(self._gate.items, given)
        edits = dict(self._answer.edits)
        before = edits.pop(item.id, item.text)
        if item.options:
            text = item.options[await self._which(item.options)]
        else:
            text = await self._keyboard.edit(before)
        if text != item.text.strip():
            edits[item.id] = text
        self._change("Unchanged:" if text == before else "It now reads:", edits=edits)
        show_prose(self._console, text, indent=3)

    async def _deselect(self, given: str) -> None:
        item = await self._item(self._gate.items, given)
        left_out = dict(self._answer.deselect)
        if left_out.pop(item.id, None) is not None:
            self._change(f"Selected again: {item.label}", deselect=left_out)
            return
        self._gate.validate(replace(self._answer, deselect=left_out | {item.id: ""}))
        left_out[item.id] = await self._keyboard.line("Why? (optional)")
        self._change(f"Deselected (again to undo): {item.label}", deselect=left_out)

    async def _reframe(self, _: str) -> bool:
        guidance = await self._keyboard.line("What should change? (Enter goes back)")
        if guidance:
            self._answer = Answer(redo=True, note=f"{self._answer.note}\n{guidance}".strip())
        return bool(guidance)

    async def _note(self, _: str) -> None:
        if note := await self._keyboard.line("Note:"):
            whole = f"{self._answer.note}\n{note}".strip()
            self._change("Every later turn will get your note.", note=whole)

    async def _attach(self, _: str) -> None:
        if not (given := await self._keyboard.line("File or folder:")):
            return
        read = partial(read_documents, [typed_path(given)])
        documents, notices = await trio.to_thread.run_sync(read, abandon_on_cancel=True)
        attached = dict(self._answer.documents)
        for document in documents:
            name = document.name
            while attached.setdefault(name, document.text) != document.text:
                name = f"another {name}"
            notices += tuple(f"{name}: {notice}" for notice in document.notices)
        for notice in notices:
            self._console.print(inert(f"Notice: {notice}"), style="yellow")
        self._change(f"Attached {counted(len(documents), 'document')}.", documents=attached)

    async def _read(self, given: str) -> None:
        turn = await self._item(self._gate.turns, given)
        _show(self._console, turn.label, turn.text)
        self._console.print()

    async def _again(self, _: str) -> None:
        show_gate(self._console, self._gate, self._answer)

    async def _pause(self, _: str) -> None:
        raise EOFError

    async def _decline(self, _: str) -> bool:
        sure = await self._keyboard.line("End the debate? It cannot be resumed. [y/N]")
        if sure.casefold() in ("y", "yes"):
            self._answer = Answer(approve=False)
        return not self._answer.approve
