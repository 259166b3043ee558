"""The fields of a phase with `scores`: a cell for each debater on each of a phase's criteria."""

from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from runtime.protocols.language.schema import Field, Phase, Protocol

SCORES, RULED_OUT = "scores", "ruled_out"
SCORECARD = "scorecard"
"""The field that code adds to the turn."""
WEIGHT = "weight"
"""The field of a criterion that holds its weight."""

BEST_SCORE = 5

_CELL = {
    "evidence": Field(help="The fact that sets the score, and its source.", words=(3, 45)),
    "score": Field(type="int", min=1, max=BEST_SCORE),
}
_RULED_OUT = Field(
    help="Each option that must not be chosen, however it scores. Usually empty.",
    fields={"seat": Field(type="seat"), "reason": Field()},
)


class Criterion(Struct, frozen=True):
    name: str
    weight: int


def with_scores(protocol: Protocol, criteria: Mapping[str, Sequence[Criterion]]) -> Protocol:
    """`criteria` has those that each phase has listed. It replaces any that were there."""
    options = "; ".join(f"{seat} stands for {what}" for seat, what in protocol.subjects.items())

    def scored(phase: Phase) -> Phase:
        columns = {
            f"criterion_{number}": Field(help=c.name, weight=c.weight, each="seat", fields=_CELL)
            for number, c in enumerate(criteria.get(phase.scores, ()), 1)
        }
        scores = Field(help=f"Every option on every criterion. {options}", fields=columns)
        own = {name: f for name, f in phase.output.items() if name not in (SCORES, RULED_OUT)}
        ruled_out = replace(_RULED_OUT, many=(0, len(protocol.debaters)))
        return replace(phase, output=own | {SCORES: scores, RULED_OUT: ruled_out})

    return replace(protocol, phases=tuple(scored(p) if p.scores else p for p in protocol.phases))


def reserved_criteria(protocol: Protocol) -> dict[str, list[Criterion]]:
    """Stand-ins, as many as each phase is likely to list, for plans and estimates."""
    return {
        phase.id: [Criterion("", 1)] * (sum(field.many) // 2)
        for phase in protocol.phases
        if phase.items and (field := phase.output.get(phase.items.source)) and field.many
    }
