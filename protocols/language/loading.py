"""From a protocol file, a mode and parameter values to one resolved protocol."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from runtime.documents.toml import as_table, parse_toml, read_text, read_toml
from runtime.protocols.language.instructions import with_instructions
from runtime.protocols.language.memo_request import with_request
from runtime.protocols.language.parameters import settle
from runtime.protocols.language.schema import (
    FORMAT,
    MAX_PHASES,
    MAX_SEATS,
    NEVER,
    Mode,
    Parameter,
    Phase,
    Protocol,
    Seat,
    Value,
)
from runtime.protocols.language.scoring import reserved_criteria, with_scores
from runtime.protocols.language.seating import copies
from runtime.protocols.language.validation import validate
from runtime.text.names import nearest, pick
from runtime.text.structs import convert
from runtime.values.errors import InputError, concerning
from runtime.values.parent import FollowUpKind
from runtime.values.setup import LEAD, SYNTHESIZER
from runtime.values.text import wellformed

BUNDLED = Path(__file__).resolve().parents[2] / "configs"

_REFERENCE = re.compile(r"\$([A-Za-z_]\w*)")
_TEXT_FILE = re.compile(r"[^\s{}]+\.(?:md|txt|j2|jinja)", re.IGNORECASE)
_INLINE = "The protocol"
_RANGES = (".words", ".sentences", ".list")
_NOT_COPIED = ("id", "like", "title")


class _Variations(Struct, frozen=True):
    """The keys that decide how the rest of the file is read."""

    format: int = FORMAT
    mode: str = ""
    modes: dict[str, Mode] = {}
    parameters: dict[str, Parameter] = {}
    phases: tuple[dict[str, Any], ...] = ()


def bundled() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUNDLED.glob("*.toml"))}


def locate(protocol: str | Path) -> Path:
    """The file of a protocol that is given by path, or by a bundled name in any letter case."""
    path, names = Path(protocol), bundled()
    bare = len(path.parts) == 1 and not path.suffix
    stem = path.stem.casefold().replace("-", "_")
    try:
        exists = path.is_file()
    except OSError:
        exists = False
    if stem in names and (bare or (not exists and path.parent == Path("configs"))):
        return names[stem]
    if exists:
        return path
    raise InputError(
        f'"{protocol}" is neither a protocol file nor a bundled protocol.{nearest(stem, names)}'
    )


def load(
    protocol: str | Path,
    mode: str | None = None,
    values: Mapping[str, object] | None = None,
    documents: Sequence[str] | None = None,
) -> Protocol:
    """Read, resolve and validate. Raises `InputError` with the file, the key and the cause.

    `documents` names those of the brief, for a protocol that has a seat for each.
    """
    path = locate(protocol)
    text = read_text(path)
    if values or path.parent != BUNDLED:  # The files that a user's protocol names may change too.
        return _resolve(_parsed(text, str(path)), path, str(path), mode, values, documents)
    return _as_bundled(text, path, mode, None if documents is None else tuple(documents))


def preview(protocol: str | Path, mode: str | None = None) -> Protocol:
    """`load` for a listing. A bundled protocol is not validated, which parses each template."""
    path = locate(protocol)
    if path.parent != BUNDLED:
        return load(path, mode)
    return _assemble(_parsed(read_text(path), str(path)), path, str(path), mode, None, None)


# A server loads the same protocols for every listing and every start.
_parsed = lru_cache(maxsize=32)(parse_toml)


@lru_cache(maxsize=64)
def _as_bundled(
    text: str, path: Path, mode: str | None, documents: tuple[str, ...] | None
) -> Protocol:
    return _resolve(_parsed(text, str(path)), path, str(path), mode, None, documents)


def load_inline(
    protocol: str | Mapping[str, Any],
    mode: str | None = None,
    values: Mapping[str, object] | None = None,
    documents: Sequence[str] | None = None,
) -> Protocol:
    """The same for TOML text or its dictionary. It has no folder, so it can name no file."""
    if isinstance(protocol, str):
        data = parse_toml(wellformed(protocol).removeprefix("\ufeff"), _INLINE)
    else:
        data = as_table(protocol, _INLINE)
    return _resolve(data, None, _INLINE, mode, values, documents)


def follow_up(
    protocol: Protocol,
    kind: FollowUpKind,
    values: Mapping[str, object] | None = None,
    source: str = _INLINE,
) -> Protocol:
    """The protocol of a question or a revisit. It has `protocol`'s seats, unless it names any."""
    declared = protocol.revisit if kind == "revisit" else {}
    data = declared or read_toml(BUNDLED / "follow_ups" / f"{kind}.toml")
    # Only the roles are read again: a title may hold a user's text, which must stay text.
    roles = {name: {"role": seat.role} for name, seat in protocol.seats.items()}
    whole = {"name": protocol.name, "seats": roles} | data
    resolved = _resolve(whole, None, source, None, values, None)
    if "seats" not in data:
        speakers = {name for phase in resolved.phases for name in phase.speakers}
        seats = {
            name: replace(seat, each_of="", item=0)
            for name, seat in protocol.seats.items()
            if name in speakers or protocol.debates(name)
        }
        resolved = replace(resolved, seats=seats)
    return replace(resolved, revisit=protocol.revisit)


def _resolve(
    data: dict[str, Any],
    path: Path | None,
    source: str,
    mode: str | None,
    values: Mapping[str, object] | None,
    documents: Sequence[str] | None,
) -> Protocol:
    """`source` is what errors call the protocol."""
    resolved = _assemble(data, path, source, mode, values, documents)
    validate(resolved, source)
    if resolved.revisit:
        follow_up(resolved, "revisit", source=f"{source}: revisit")
    return resolved


def _assemble(
    data: dict[str, Any],
    path: Path | None,
    source: str,
    mode: str | None,
    values: Mapping[str, object] | None,
    documents: Sequence[str] | None,
) -> Protocol:
    stem = path.stem if path else "inline"
    if isinstance(data.get("format"), int) and data["format"] > FORMAT:
        raise InputError(
            f"{source} has protocol format {data['format']}, and this release of Moot reads up "
            f"to format {FORMAT}. Upgrade Moot to run it."
        )
    head = {key: data[key] for key in _Variations.__struct_fields__ if key in data}
    variations = convert(head, _Variations, source)
    if len(variations.phases) > MAX_PHASES:
        raise InputError(f"{source}: phases: there are more than the limit of {MAX_PHASES}.")
    mode = mode or variations.mode or next(iter(variations.modes), "")
    with concerning("mode"):
        mode = pick(mode, variations.modes, f"mode of {stem}") if mode else ""
    chosen = variations.modes.get(mode, Mode())
    parameters = settle(variations.parameters, [chosen.set, values or {}], source)
    params = {name: parameter.default for name, parameter in parameters.items()}

    body = {key: value for key, value in data.items() if key not in head}
    if "phases" in data:
        body["phases"] = _merged(variations.phases, mode, chosen, source)
    body = _substituted(body, params, source, "")
    for phase in body.get("phases", ()):
        if isinstance(phase.get("when"), bool):
            phase["when"] = "" if phase["when"] else NEVER
    written = convert(body, Protocol, source)
    written = replace(
        written,
        name=written.name or stem,
        mode=mode,
        modes={name: replace(each, phases={}) for name, each in variations.modes.items()},
        parameters=parameters,
    )
    resolved = _seated(_with_texts(written, path, source), chosen, source, documents)
    resolved = with_instructions(resolved, source)
    return with_scores(resolved, reserved_criteria(resolved))


def _merged(
    phases: tuple[dict[str, Any], ...], name: str, mode: Mode, source: str
) -> list[dict[str, Any]]:
    """The phases with what `like` copies and what the mode overrides."""
    earlier: dict[str, dict[str, Any]] = {}
    merged = []
    for index, phase in enumerate(phases):
        if (like := str(phase.get("like", ""))) and like not in earlier:
            raise InputError(
                f'{source}: phases[{index}].like: "{like}" is not an earlier phase.'
                + nearest(like, earlier)
            )
        copied = {k: v for k, v in earlier.get(like, {}).items() if k not in _NOT_COPIED}
        earlier[str(phase.get("id"))] = copied | phase
        merged.append(copied | phase | mode.phases.get(str(phase.get("id")), {}))
    for phase_id in (*mode.phases, *mode.drop_phases):
        if phase_id not in earlier:
            raise InputError(
                f'{source}: modes.{name}: unknown phase "{phase_id}".{nearest(phase_id, earlier)}'
            )
    return merged


def _substituted(value: Any, params: Mapping[str, Value], source: str, at: str) -> Any:
    if isinstance(value, dict):
        return {k: _substituted(v, params, source, f"{at}.{k}") for k, v in value.items()}
    if isinstance(value, list):
        values = [_substituted(v, params, source, f"{at}[{i}]") for i, v in enumerate(value)]
        if at.endswith(_RANGES):
            _require_ordered(value, values)
        return values
    if isinstance(value, str) and (reference := _REFERENCE.fullmatch(value)):
        if reference[1] not in params:
            raise InputError(
                f'{source}: {at[1:]}: unknown parameter "{reference[1]}".'
                + nearest(reference[1], params)
            )
        # A list, as in the file: what stays raw must come back the same from a journal.
        return list(given) if isinstance(given := params[reference[1]], tuple) else given
    return value


def _require_ordered(written: list[Any], values: list[Any]) -> None:
    """Whoever set a parameter may never have seen the file, so the error names no key of it."""
    match values:
        case [int(least), int(most)] if least > most and written != values:
            low, high = (
                f"{end[1:]} ({value})" if isinstance(end, str) else str(value)
                for end, value in zip(written, values, strict=True)
            )
            raise InputError(
                f"{high} must be at least {low}. Change a parameter so that it is.",
                field="parameters",
            )


def beside(protocol_file: Path, relative: str) -> Path:
    """A file that a protocol names. It may not lie outside the protocol's own folder."""
    folder = protocol_file.resolve().parent
    path = (folder / relative).resolve()
    if not path.is_relative_to(folder):
        raise InputError(
            f'{protocol_file}: "{relative}" lies outside the protocol\'s folder. Move it inside.'
        )
    return path


def _with_texts(protocol: Protocol, path: Path | None, source: str) -> Protocol:
    """The protocol with the prompts and templates that it keeps in other files."""

    def text(value: str) -> str:
        if not _TEXT_FILE.fullmatch(value):
            return value
        if path is None:
            raise InputError(
                f'{source} names the file "{value}", but only a protocol that is a file itself '
                "can read others. Put the text in its place."
            )
        return read_text(beside(path, value))

    return replace(
        protocol,
        rules=text(protocol.rules).strip(),
        phases=tuple(
            replace(
                phase,
                title=phase.title or _titled(phase.id),
                prompt=text(phase.prompt).strip(),
                review=text(phase.review).strip(),
                render=text(phase.render),
            )
            for phase in protocol.phases
        ),
        files=tuple(replace(file, template=text(file.template)) for file in protocol.files),
    )


def _titled(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _seated(
    protocol: Protocol, mode: Mode, source: str, documents: Sequence[str] | None
) -> Protocol:
    """The protocol without what its mode drops, and with every seat and speaker by name."""
    too_many = f"{source}: seats: there are more than the limit of {MAX_SEATS}."
    if sum(seat.count for seat in protocol.seats.values()) > MAX_SEATS:
        raise InputError(too_many)

    def named(name: str, options: Mapping[str, object], at: str) -> str:
        try:
            return pick(name, options, "seat")
        except InputError as error:
            raise InputError(f"{source}: {at}: {error}") from None

    dropped = {named(s, protocol.seats, f"modes.{protocol.mode}") for s in mode.drop_seats}
    seats: dict[str, Seat] = {}
    groups: dict[str, list[str]] = {LEAD: [LEAD], SYNTHESIZER: [SYNTHESIZER]}
    groups |= {"debaters": [], "judges": []}
    for name, seat in protocol.seats.items():
        titled = replace(seat, title=seat.title or _titled(name))
        try:
            made = {} if name in dropped else copies(name, titled, protocol, documents)
        except InputError as error:
            raise InputError(f"{source}: seats.{name}: {error}") from None
        if taken := next((each for each in (name, *made) if each in groups), ""):
            raise InputError(f'{source}: seats.{name}: "{taken}" is taken. Choose another name.')
        seats |= made
        groups[f"{seat.role}s"] += made
        groups |= {name: list(made)} | {copy: [copy] for copy in made}
    if len(seats) > MAX_SEATS:
        raise InputError(too_many)

    def cast(phase: Phase) -> Phase:
        at = f"phases.{phase.id}.speakers"
        speakers = [each for name in phase.speakers for each in groups[named(name, groups, at)]]
        sees = [s for s in phase.sees if s.rpartition(":")[2] not in mode.drop_phases]
        return replace(phase, speakers=tuple(dict.fromkeys(speakers)), sees=tuple(sees))

    phases = tuple(with_request(cast(p)) for p in protocol.phases if p.id not in mode.drop_phases)
    sources = tuple(s for s in protocol.verdict.source if s not in mode.drop_phases)
    verdict = replace(protocol.verdict, source=sources)
    return replace(protocol, seats=seats, phases=phases, verdict=verdict)
