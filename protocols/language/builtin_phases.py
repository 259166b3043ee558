"""The lead's own tasks, which every protocol shares. Each is a phase like any other."""

from runtime.protocols.language.schema import INTAKE, Field, Phase, Protocol

SCREENING = """\
Decide whether the question above should go to a debate. Most should: choose "debate" unless \
one of the others plainly applies.

- "unclear": it could mean things so different that the debaters would talk past each other. \
Ask, in one message, for all that you need.
- "unsuited": it is a matter of mere taste, a routine choice, a plain look-up, or a search for \
validation of something already decided. Say so kindly, and say what to do instead.
- "harmful": debating it would help someone to do serious harm or to break the law. Say that you \
decline, and why. A question that is only sensitive or controversial is not harmful."""


def screening(protocol: Protocol) -> Phase:
    output = {
        "outcome": Field(options=("debate", "unclear", "unsuited", "harmful")),
        "message": Field(help="For the user. Empty when the outcome is debate.", optional=True),
    }
    if protocol.intake.offer_document:
        output["technical"] = Field(
            type="bool", help="Would code, a design or a specification ground the debate better?"
        )
    parts = (SCREENING, f"This kind of debate: {protocol.summary}", protocol.intake.screen)
    return Phase(id=INTAKE, prompt="\n\n".join(filter(None, parts)), effort="low", output=output)


def digesting(words: int) -> Phase:
    return Phase(
        id=INTAKE,
        prompt="Summarize the document above: its main claims, figures and caveats.\n\n"
        "Debaters will read this digest in its place. Keep whatever bears on the question, on "
        "every side, with exact figures and the page or section that each comes from. Say what the "
        "document concedes or leaves open. Add nothing of your own.",
        effort="low",
        words=(0, words),
    )


def drafting_cases(count: int) -> Phase:
    fields = {
        "name": Field(words=(1, 6)),
        "context": Field(help="Who is affected, and their situation."),
        "specifics": Field(help="The figures and details that an argument must account for."),
    }
    return Phase(
        id=INTAKE,
        prompt="Describe concrete situations that this decision would affect.\n\n"
        "They become the reference cases that every position must work through. Draw them from "
        "the documents, and invent no figures. Choose situations that pull toward different "
        "answers, and that differ from any case given above.",
        # Not a list: a schema that Claude enforces can fix a set of keys, but not a length.
        output={f"case_{number}": Field(fields=fields) for number in range(1, count + 1)},
    )


def moderating(phase: Phase, task: str) -> Phase:
    return Phase(
        id=phase.id,
        anonymous=phase.anonymous,
        prompt="Review the draft above. Send it back only for a clear fault; most have none.\n\n"
        f"Its author was asked:\n{task}\n\nThese are the faults:\n{phase.review}\n\n"
        "Whether you agree with it is beside the point, and code checks its length and form.",
        effort="low",
        output={
            "send_back": Field(type="bool", help="Does the draft clearly have such a fault?"),
            "reason": Field(help="The fault and how to mend it, for the author.", optional=True),
        },
    )
