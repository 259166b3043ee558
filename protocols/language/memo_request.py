"""How a memo is asked for. A debate, its first answer and a one-call baseline share these words."""

from msgspec.structs import replace

from runtime.protocols.language.schema import Field, Phase

REQUEST = """\
The fields from `answer` on become a one-page decision memo. It will be forwarded to a busy, \
sceptical person who has the documents, saw no debate, and will check what you say.

- Be right first. Look up each fact in the documents as you write it, and claim no more than \
they say: keep their counts, scope, dates and caveats. What another voice asserted is not a \
fact. Compare like with like: the same period, the same population, net against net.
- Say what kind of thing each claim is. A fact has its source. A derived figure has its inputs \
beside it, as in "at the trial's 3 days each, 40 sites would take 120 days". A guess is called \
an estimate where it appears. What you know from elsewhere is called general knowledge, and is \
used only if you are sure of it. Prefer the documents' figures to estimates, and lean on \
four estimates at most.
- Stand alone. Explain each technical term, test or option in a few words where it first \
appears. Name no debater, and use no label that was coined in a debate. Mention a debate \
nowhere but in `changed`, if you are asked for that.
- Be usable. Commit to one course. Say who does what by when, counting from today. Meet every \
constraint, and count every known cost that draws on the same budget.
- Be brief: about 550 words across the memo's fields, in whole, plain sentences, with no \
Markdown. Make each point once, in the field where it belongs. Leave a list empty if it has \
nothing to hold."""

REVISION = """\
You have the draft verdict, a first answer that was written without any debate, and a check of \
both. Settle the check's findings first, each against the documents: it can be wrong too. Then \
write the best answer that all three allow, owing loyalty to none. Change the decision if the \
evidence requires it, and lower your confidence if it rests on an estimate or an unanswered \
question.

The memo must be better than the first answer, and at least as easy to read. You know far more \
than fits on a page, and the usual failure is to squeeze it all in. So choose:

- Keep each fact, caveat and step of the first answer that is right and matters. Where its \
wording is clear, keep that too.
- Find the one or two things that the debate or the check showed, that the first answer missed \
or got wrong, and that change what the reader should do or believe. Give them room among the \
reasons, with the facts or the sum that prove them.
- Mend a finding by correcting or dropping a claim. Add a step or a condition only for a failure \
that is both likely and costly, and give no fallback for a fallback.
- Recommend one plan that the reader could repeat from memory. Each step does one thing, and the \
costs are that plan's own, not those of the plan that you rejected.
- Use no threshold, quantity or short label that makes sense only to someone who read the draft. \
Say why each line falls where it does, or leave it out.
- When you are short of room, drop a whole point. Never drop the words that make a sentence \
plain."""

FINDINGS = Field(
    many=(0, 8),
    help="Each finding of the check that matters, the gravest first.",
    fields={
        "finding": Field(help="What it says is wrong or missing, in a sentence."),
        "response": Field(help="What is true, and what you changed, in a sentence."),
        "outcome": Field(options=("accepted", "accepted in part", "rejected")),
    },
)

CHANGED = Field(
    help="About 40 words, for a reader who never saw the first answer: what it advised, and what "
    "this memo adds or corrects. If nothing that matters changed, say so."
)

PARTS = {
    "answer": Field(
        help="The decision, in about 50 words. Answer the question in the first sentence, then "
        "say what to do.",
        words=(5, 100),
    ),
    "rests_on": Field(
        help="One sentence: what is established, and what is only estimated or unconfirmed."
    ),
    "confidence": Field(
        options=("high", "medium", "low"),
        help="High only if the decision would stand with every estimate and assumption wrong by a "
        "plausible margin.",
    ),
    "reasons": Field(
        many=(1, 4),
        help="The reasons that decide it, usually three, the strongest first.",
        fields={
            "reason": Field(help="A claim and the facts that prove it, in about 45 words."),
            "source": Field(
                help="Where to check it: the document with its page or section, a case, the "
                "user's note, or general knowledge. A few words."
            ),
        },
    ),
    "for_cases": Field(
        many=(0, 20),
        help="One entry for each reference case, if any were given.",
        fields={
            "name": Field(help="The case's name, as given."),
            "outcome": Field(help="What to do in this case and why, in about 25 words."),
        },
    ),
    "actions": Field(
        many=(1, 7),
        help="Three to five steps in order, each of about 20 words, with who and by when. Begin "
        "with what can start now.",
    ),
    "costs": Field(
        many=(0, 7),
        help="What the plan costs, all in one unit and for one period, including running costs "
        "that draw on the same budget. Code adds them up and prints the total. Empty if the "
        "material gives no ground for figures.",
        fields={
            "item": Field(help="A few words."),
            "basis": Field(
                help="Where the amount comes from, in about ten words: its source, its "
                "arithmetic, or that it is an allowance."
            ),
            "amount": Field(type="number", help="One best figure."),
            "estimated": Field(type="bool", help="False only if the material states this cost."),
        },
    ),
    "cost_unit": Field(optional=True, help="The unit of the costs: that of the budget, if any."),
    "cost_limit": Field(
        type="number",
        optional=True,
        help="The budget that the user's constraints set, in that unit. Null if they set none.",
    ),
    "cost_note": Field(
        optional=True, help="One sentence: what to cut first on an overrun, or what is left out."
    ),
    "against": Field(
        help="About 60 words: the strongest remaining objection, as a view that its holder would "
        "recognise and with its best evidence, then why it does not prevail."
    ),
    "unknowns": Field(
        many=(0, 3),
        help="The unconfirmed assumptions and unanswered questions on which the decision most "
        "depends. Not estimates that you list elsewhere.",
        fields={
            "unknown": Field(help="What is not known and what you assumed, in a sentence."),
            "check": Field(help="Whom to ask or what to measure, in a few words."),
        },
    ),
    "would_change_if": Field(
        help="About 35 words: the observable finding that would reverse the decision, with its "
        "threshold and why the line falls there."
    ),
}


def with_request(phase: Phase) -> Phase:
    """The phase with the request for a memo after its own prompt and fields, if it writes one."""
    if not phase.memo:
        return phase
    own = {name: field for name, field in phase.output.items() if name not in PARTS}
    if phase.memo == "revised":
        output = {"findings": FINDINGS, **own, **PARTS, "changed": CHANGED}
        return replace(phase, prompt=f"{phase.prompt}\n\n{REVISION}\n\n{REQUEST}", output=output)
    return replace(phase, prompt=f"{phase.prompt}\n\n{REQUEST}", output=own | PARTS)
