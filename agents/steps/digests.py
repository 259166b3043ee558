"""Digests, which stand in for research that is too long for every call to carry."""

from functools import partial

from msgspec import convert, to_builtins

from runtime.agents.context import RunContext, SeatContext, together
from runtime.agents.steps.generation import generate
from runtime.documents.notation import still_struck
from runtime.documents.pieces import each_piece
from runtime.journal.events import Decided, Item
from runtime.protocols.language import builtin_phases
from runtime.protocols.language.schema import INTAKE
from runtime.protocols.state.digest_plan import (
    DigestPlan,
    earlier_digest,
    is_digested,
    plan_digests,
)
from runtime.protocols.state.jobs import Draft, Job, StepContext
from runtime.protocols.state.visibility import fixed, whole
from runtime.system.lanes import compute
from runtime.text.words import excerpt
from runtime.values.brief import Document
from runtime.values.setup import LEAD
from runtime.values.text import Text

_MAX_LEVELS = 4
"""Of digests of digests."""


async def prepare_documents(run: RunContext, context: StepContext) -> list[Item]:
    """Each document as the seats will get it: whole, or as a digest."""
    documents = context.brief.documents
    proposed = Decided(key="digests", value=to_builtins(plan_digests(documents, context.setup)))
    plan = convert(run.record(proposed).value, DigestPlan | None)
    if plan is None:
        return [whole(document) for document in documents]
    long = [document.name for document in documents if is_digested(document, plan, context.setup)]
    names = ", ".join(long[:10]) + (f" and {len(long) - 10} more" if len(long) > 10 else "")
    if long:
        text = (
            f"The research is too long to read whole, so seats read the lead's digests of: {names}."
        )
        run.flag(INTAKE, "digests", text, INTAKE)
    return await together(
        partial(_digest, run, context, plan, number, document)
        for number, document in enumerate(documents, 1)
    )


async def _digest(
    run: RunContext, context: StepContext, plan: DigestPlan, number: int, document: Document
) -> Item:
    if not is_digested(document, plan, context.setup):
        return whole(document)
    if kept := earlier_digest(document, context.setup):
        return Item(kept.id, "digest", kept.text, name=kept.name)
    phase = builtin_phases.digesting(plan.words)

    async def condense(key: str, piece: Text, name: str) -> str:
        memory = [*fixed(context.brief), Item(key, "document", piece, name=name)]
        job = Job(key, LEAD, phase, Text(phase.prompt), "digest")
        draft = await generate(SeatContext(run, job), context, memory)
        if isinstance(draft, Draft):
            return draft.text
        text = f"An excerpt stands in for the digest of {name}. {draft.cause}"
        run.flag(key, "excerpts", text, INTAKE)
        return excerpt(piece, plan.tokens)

    text = document.text
    for level in range(1, _MAX_LEVELS + 1):
        pieces = await compute("split", len(text), partial(_pieces, text, plan))
        name = f"{document.name}, as digests of its parts" if level > 1 else document.name
        digests = await together(
            partial(
                condense,
                f"{INTAKE}/digest/{number}/{level}.{part}",
                piece,
                f"{name}, part {part} of {len(pieces)}" if len(pieces) > 1 else name,
            )
            for part, piece in enumerate(pieces, 1)
        )
        text = Text("\n\n".join(digests))
        if len(pieces) == 1 or text.tokens <= plan.tokens:
            break
    return Item(f"digest/{document.name}", "digest", text, name=document.name)


def _pieces(text: Text, plan: DigestPlan) -> list[Text]:
    return list(map(Text, still_struck(each_piece(text, plan.piece), text)))
