"""Intake: the lead makes sure that the brief can carry a debate."""

from collections.abc import Sequence

from msgspec.structs import replace

from runtime.agents.context import Ended, RunContext, SeatContext
from runtime.agents.steps.digests import prepare_documents
from runtime.agents.steps.generation import generate
from runtime.documents.reading import read_documents
from runtime.journal.events import Briefed, Item, Purpose
from runtime.protocols.language import builtin_phases
from runtime.protocols.language.schema import INTAKE, Phase
from runtime.protocols.state.jobs import Draft, Failure, Job, StepContext
from runtime.protocols.state.visibility import as_cases, fixed, whole
from runtime.system.lanes import compute
from runtime.text.words import count_sentences, count_words, excerpt
from runtime.values.brief import Case
from runtime.values.gates import Answer, Gate, GateItem
from runtime.values.setup import LEAD
from runtime.values.text import Text

THIN_CASE = 12
"""Words, below which a case gives debaters nothing to work through."""

_GLANCE = 5, 300
"""How many documents the screening looks at, and how many tokens of each."""


class IntakeStep:
    def __init__(self, run: RunContext, context: StepContext) -> None:
        self._run, self._context = run, context
        self._needs = context.protocol.intake
        self._brief = context.brief

    async def run(self) -> list[Item]:
        """Record the brief as it will be debated, and return its documents or their digests."""
        await self._require_documents()
        await self._sharpen_question()
        if self._context.setup.screen:
            await self._screen()
        documents = await prepare_documents(self._run, replace(self._context, brief=self._brief))
        await self._complete_cases(documents)
        self._run.record(Briefed(key=INTAKE, brief=self._brief))
        return documents

    async def _ask(self, gate: Gate) -> Answer:
        answer = await self._run.ask_user(gate, INTAKE)
        if answer.documents:
            had = self._brief.documents
            size = sum(map(len, (*answer.documents.values(), *(each.text for each in had))))
            documents, _ = await compute(
                "attach", size, lambda: read_documents(answer.attached, had=had)
            )
            self._brief = replace(self._brief, documents=documents)
        return answer

    async def _run_builtin(self, purpose: Purpose, phase: Phase, seen: Sequence[Item]) -> Draft:
        job = Job(f"{INTAKE}/{purpose}", LEAD, phase, Text(phase.prompt), purpose)
        memory = [*fixed(self._brief), *seen, *as_cases(self._brief), *self._run.state.notes]
        draft = await generate(SeatContext(self._run, job), self._context, memory)
        # Only in a journal of 0.2.0, which recorded a refusal as a reply. Now it pauses the run.
        if isinstance(draft, Failure) and draft.refused:
            raise Ended("declined", "screen", "The lead's model refused this question.")
        if isinstance(draft, Failure):
            raise Ended(
                "failed",
                "turn",
                f"The lead gave no usable reply at intake ({purpose}). {draft.cause} Resume the "
                "run to try again, or with another --lead-model.",
            )
        return draft

    async def _require_documents(self) -> None:
        if len(self._brief.documents) >= self._needs.documents:
            return
        wanted = f"This debate needs at least {self._needs.documents} research document(s)."
        await self._ask(Gate("documents", "note", f"{wanted} Add them.", offers=("documents",)))
        if len(self._brief.documents) < self._needs.documents:
            raise Ended("declined", "intake", f"{wanted} Start again with --doc PATH.")

    async def _sharpen_question(self) -> None:
        question = self._brief.question
        if self._needs.one_sentence and count_sentences(question) > 1:
            gate = Gate(
                "question",
                "edit",
                "Can you put the question in one sentence? Background belongs in a document.",
                items=(GateItem("question", "Question", Text(question)),),
                warning="The question is longer than one sentence, which blurs a debate.",
                offers=("edits",),
            )
            edited = (await self._ask(gate)).edits.get("question", question)
            self._brief = replace(self._brief, question=edited.strip())

    async def _screen(self) -> None:
        count, tokens = _GLANCE
        glance = [
            replace(whole(document), text=Text(excerpt(document.text, tokens)))
            for document in self._brief.documents[:count]
        ]
        found = (
            await self._run_builtin(
                "screen", builtin_phases.screening(self._context.protocol), glance
            )
        ).fields
        message = found["message"]
        match found["outcome"]:
            case "harmful":
                raise Ended("declined", "screen", f"The lead declined the question. {message}")
            case "unclear":
                warning = f"The lead found the question unclear. {message}"
                await self._ask(Gate("clarify", "note", "Can you clarify it?", warning=warning))
            case "unsuited":
                warning = f"The lead advised against this debate. {message}"
                await self._ask(Gate("insist", "confirm", "Debate it anyway?", warning=warning))
        if found.get("technical") and not self._brief.documents:
            question = "This topic is technical. Is there a file that the debaters should read?"
            await self._ask(Gate("context", "note", question, offers=("documents",)))

    async def _complete_cases(self, documents: Sequence[Item]) -> None:
        cases, warnings = list(self._brief.cases), []
        thin = [case.name for case in cases if count_words(case.text) < THIN_CASE]
        if thin and self._needs.cases:
            warnings.append(
                f"Too thin to test a position against: {', '.join(thin)}. A case needs its "
                "context, and specifics such as figures."
            )
        if (missing := self._needs.cases - len(cases)) > 0:
            drafted = await self._run_builtin(
                "cases", builtin_phases.drafting_cases(missing), documents
            )
            for fields in drafted.fields.values():
                name = " ".join(fields["name"].split())
                taken = any(case.name == name for case in cases)
                cases.append(
                    Case(**fields | {"name": f"{name} ({len(cases) + 1})" if taken else name})
                )
            names = ", ".join(case.name for case in cases[-missing:])
            warnings.append(f"The lead drafted these cases from the documents: {names}.")
        if not warnings:
            return
        gate = Gate(
            "cases",
            "edit",
            "Every position must work through these cases. Approve them, or edit them.",
            items=tuple(GateItem(str(n), c.name, Text(c.text)) for n, c in enumerate(cases, 1)),
            warning=" ".join(warnings),
            offers=("edits",),
        )
        for number, text in (await self._ask(gate)).edits.items():
            cases[int(number) - 1] = Case(cases[int(number) - 1].name, text.strip())
        self._brief = replace(self._brief, cases=tuple(cases))
