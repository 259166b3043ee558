"""Which findings stand. Seats raise, answer and rule on them, and code keeps the account.

docs/reference/protocol-language.md lists the fields that the phases of `[findings]` must have.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from runtime.protocols.language.schema import FindingsRule, Protocol
from runtime.protocols.state.items import entries, short_id
from runtime.protocols.state.state import DebateState, Turn
from runtime.values.change import Change
from runtime.values.checked import SEVERITIES, Location, Proof
from runtime.values.result import FIRST_HAND, Flag, Verdict


class CodeFinding(Struct, frozen=True, kw_only=True):
    id: str
    severity: str
    title: str
    file: str
    start: int
    end: int
    code: str
    failure: str
    fix: str
    status: str
    """`agreed`, `upheld`, `disputed`, `unanswered`, `dismissed` or `unplaced`."""
    reason: str = ""
    """The last word on it."""
    evidence: tuple[Location, ...] = ()
    """The verified places on which that word rests."""
    reproduced: bool = False
    proof: Proof | None = None
    blocking: bool = False
    duplicates: tuple["CodeFinding", ...] = ()
    """Other reports of the same fault."""
    summary: str = ""
    """Its severity, title and place, on one line."""


class _Reply(NamedTuple):
    """An answer to a finding, or a ruling on it."""

    turn: Turn
    fields: Mapping[str, Any]

    @property
    def places(self) -> tuple[Location, ...]:
        return tuple(Location(**each) for each in self.fields["evidence"] if each["verified"])

    @property
    def verified(self) -> bool:
        """To quote another seat, or the finding itself, shows nothing."""
        words = self.fields.get("quotation")
        quoted = any(q.text == words and q.kind in FIRST_HAND for q in self.turn.quotes)
        return bool(self.places) or quoted


class Findings:
    def __init__(self, rule: FindingsRule, protocol: Protocol, state: DebateState) -> None:
        self._rule, self._protocol, self._state = rule, protocol, state
        self._change = state.brief(state.setup).change or Change("", ())
        self._answers, self._rulings = self._replies(rule.answers), self._replies(rule.rulings)
        raised = list(self._raised())
        self.unplaced = [each for each in raised if each.status == "unplaced"]
        self.dismissed = self._merged([each for each in raised if each.status == "dismissed"])
        self.standing = self._merged(
            [each for each in raised if each.status not in ("unplaced", "dismissed")]
        )

    @property
    def unread(self) -> list[str]:
        """The files of which some part was read whole by nobody."""
        source, flags = self._rule.source, self._state.flags.values()
        cut = {flag.seat for flag in flags if (flag.kind, flag.phase) == ("excerpts", source)}
        readers = self._state.phases[source].by.keys() - cut
        return [
            file.path
            for file in self._change.files
            if not all(any(self._protocol.gives(r, part) for r in readers) for part in file.parts)
        ]

    @property
    def complete(self) -> bool:
        return not (self._state.degraded or self.unread)

    @property
    def verdict(self) -> Verdict:
        change = self._change
        detail = {
            "change": {"title": change.title, "base": change.base, "revision": change.revision},
            "complete": self.complete,
            "findings": self.standing,
            "dismissed": self.dismissed,
            "unplaced": self.unplaced,
            "unread": self.unread,
            "skipped": [{"path": f.path, "reason": f.skipped} for f in change.files if f.skipped],
        }
        doubted = self.unplaced or any(each.status == "disputed" for each in self.standing)
        confidence = "low" if not self.complete else "medium" if doubted else "high"
        plain = msgspec.json.decode(msgspec.json.encode(detail, enc_hook=str))
        return Verdict(self._summary(), confidence, detail=plain)

    def flags(self) -> Iterator[Flag]:
        if unread := self.unread:
            text = f"Nobody read all of {len(unread)} of the changed files."
            yield Flag("unread", text, alert=True)
        if self.unplaced:
            text = f"{len(self.unplaced)} of the findings quoted code that was not found."
            yield Flag("unplaced", f"{text} They are left out.", alert=True)

    def _summary(self) -> str:
        counts = Counter(each.severity for each in self.standing)
        listed = ", ".join(f"{counts[name]} {name}" for name in SEVERITIES if counts[name])
        stand = "1 finding stands" if counts.total() == 1 else f"{counts.total()} findings stand"
        if self.complete:
            return f"{stand}: {listed}." if counts else "No findings."
        return f"Incomplete. So far, {stand}: {listed}." if counts else "Incomplete, so not clean."

    def _entries(self, name: str) -> dict[str, tuple[Turn, Any]]:
        # A mode may have dropped the phase.
        phase = next((each for each in self._protocol.phases if each.id == name), None)
        return entries(phase, self._state.phases[name].last) if phase else {}

    def _replies(self, name: str) -> dict[str, _Reply]:
        return {id: _Reply(*entry) for id, entry in self._entries(name).items()}

    def _raised(self) -> Iterator[CodeFinding]:
        pruned = {short_id(item) for item in self._state.phases[self._rule.source].pruned}
        for id, (_, said) in self._entries(self._rule.source).items():
            place = Location(**said["location"])
            proof = Proof(**said["proof"]) if said.get("proof") else None
            finding = CodeFinding(
                id=id,
                **{name: said[name] for name in ("severity", "title", "failure", "fix")},
                file=place.file,
                start=place.start,
                end=place.end,
                code=place.code,
                status="unanswered",
                reproduced=bool(proof and proof.reproduced),
                proof=proof,
            )
            if place.before or not place.verified:
                reason = place.problem or "that code is from before the change"
                yield replace(finding, status="unplaced", reason=reason)
            elif id in pruned:
                yield replace(finding, status="dismissed", reason="The user set it aside.")
            else:
                yield self._settled(finding)

    def _settled(self, finding: CodeFinding) -> CodeFinding:
        """A finding goes only if it is ruled out, and on evidence that code has verified."""
        answer, ruling = self._answers.get(finding.id), self._rulings.get(finding.id)
        if not (last := ruling or answer):
            return finding
        finding = replace(finding, reason=last.fields["reason"], evidence=last.places)
        if not ruling:
            return replace(
                finding, status="agreed" if last.fields["stance"] == "agree" else "disputed"
            )
        if ruling.fields["outcome"] == "uphold":
            return replace(finding, status="upheld", severity=ruling.fields["severity"])
        if ruling.verified:
            return replace(finding, status="dismissed")
        if answer and answer.fields["stance"] == "refute" and answer.verified:
            return replace(finding, status="dismissed", evidence=answer.places)
        return replace(finding, status="disputed")

    def _merged(self, findings: list[CodeFinding]) -> list[CodeFinding]:
        """The gravest first. Reports of one fault go under the gravest, so none is lost."""
        group = {each.id: each.id for each in findings}
        for id in group:
            answer = self._answers.get(id)
            if answer and (other := answer.fields.get("same_as")) in group:
                old, new = group[id], group[other]
                group.update({each: new for each in group if group[each] == old})
        groups: dict[str, list[CodeFinding]] = {}
        for each in sorted(
            findings, key=lambda f: (SEVERITIES.index(f.severity), not f.reproduced)
        ):
            groups.setdefault(group[each.id], []).append(each)
        return [
            replace(
                first,
                duplicates=tuple(others),
                summary=f"{first.file}, line {first.start} ({first.severity}): {first.title}",
                reproduced=any(each.reproduced for each in (first, *others)),
                blocking=first.status != "dismissed" and self._blocks(first.severity),
            )
            for first, *others in groups.values()
        ]

    def _blocks(self, severity: str) -> bool:
        least = self._rule.fail_on
        return least != "never" and SEVERITIES.index(severity) <= SEVERITIES.index(least)


def findings_of(protocol: Protocol, state: DebateState) -> Findings | None:
    return Findings(protocol.findings, protocol, state) if protocol.findings else None
