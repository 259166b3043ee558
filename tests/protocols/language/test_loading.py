import codecs

import pytest

from runtime.protocols.language.loading import bundled, load, locate, preview
from runtime.protocols.language.schema import restore
from runtime.protocols.state.routing import count_turns
from runtime.values.errors import InputError

BASE = """\
summary = "Café talk."
[parameters]
laps = { default = 1, min = 1, max = 9 }
[seats.pro]
[seats.con]
[seats.ref]
role = "judge"
[[phases]]
id = "open"
speakers = "debaters"
prompt = "Argue."
[[phases]]
id = "rule"
speakers = "ref"
sees = "open"
prompt = "Decide."
[verdict]
from = "rule"
"""


@pytest.fixture
def written(tmp_path):
    def write(text):
        path = tmp_path / "mine" / "p.toml"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


def opening(line):
    return BASE.replace('prompt = "Argue."', f'prompt = "Argue."\n{line}')


def ruling(line, verdict=""):
    return BASE.replace('prompt = "Decide."', f'prompt = "Decide."\n{line}') + verdict


def file(path):
    return f'{BASE}[[files]]\npath = "{path}"\ntemplate = "x"\n'


ONE_LIST = 'output.ideas = { list = [1, 3], fields.idea = {} }\nitems.from = "ideas"'
ALONE = opening(ONE_LIST).replace('"debaters"', '"pro"')
ITEM, ANSWER = "phases.open.items.text", "phases.rule.output.answer"
STANCE = "output.stance = {}\n"

REFUSED = [
    (BASE.replace('"debaters"', '["pro", "ref"]'), "phases.open.speakers", "judge and debate"),
    (BASE.replace('sees = "open"', 'to = "pro"'), "phases.rule.speakers", "judge and debate"),
    (BASE.replace('speakers = "ref"', 'speakers = "pro"'), "verdict.from", "debate and judge"),
    (opening('sees = "rule"'), "phases.open.sees", '"rule" does not come before "open"'),
    (opening('sees = "open"'), "phases.open.sees", "does not come before"),
    (BASE.replace('sees = "open"', 'sees = "opne"'), "phases.rule.sees", 'Did you mean "open"'),
    (BASE.replace('"debaters"', '"debators"'), "phases.open.speakers", 'mean "debaters"'),
    (opening('to = "each_oponent"'), "phases.open.to", 'Did you mean "each_opponent"'),
    (opening('to = "senders:rule"'), "phases.open.to", "does not come before"),
    (opening('checks = "ends_in_question"'), "phases.open.checks", '"ends_with_question"'),
    (opening('checks = "quotes_recipient"'), "phases.open.checks", "needs DMs"),
    (opening('until = "true"'), "phases.open.until", "the loop has no bound"),
    (opening('repeat_from = "open"'), "phases.open.repeat_from", "the loop has no bound"),
    (opening('restart_if = "true"'), "phases.open", "go together"),
    (opening('rounds = "$lap"'), "phases[0].rounds", 'Did you mean "laps"'),
    (opening("rounds = 1001"), "phases", "limit of 2,000 turns"),
    (opening("words = [300, 200]"), "phases.open.words", "[least, most]"),
    (opening("promt = 1"), "phases[0]", 'Did you mean "prompt"'),
    (opening('when = "opn.ran"'), "phases.open.when", 'Did you mean "open"'),
    (opening('when = "1 +"'), "phases.open.when", "line 1"),
    (opening("output.text = {}"), "phases.open.output.text", "is taken"),
    (opening('gate = { kind = "edit", question = "?" }'), "phases.open.gate.kind", "items"),
    (opening('like = "rule"'), "phases[0].like", "not an earlier phase"),
    (BASE.replace('"Argue."', '"{{ transcript }}"'), "phases.open.prompt", "unknown name"),
    (BASE.replace('id = "rule"', 'id = "open"'), "phases.open.id", "is taken"),
    (BASE.replace("seats.con", "seats.lead"), "seats.lead", "is taken"),
    (BASE.replace("seats.con", 'seats."../x"'), "seats.../x", "letters, digits"),
    (BASE.replace("[seats.con]", "[seats.con]\ncount = 31"), "seats", "limit of 32"),
    (BASE.replace("[seats.con]", '[seats.con]\ntools = "file"'), "seats.con.tools", '"files"'),
    (BASE + '[[phases]]\nid = "x"\n' * 63, "phases", "limit of 64"),
    (BASE + '[modes.m]\ndrop_seats = "pr"', "modes.m", 'Did you mean "pro"'),
    (BASE + '[modes.m]\ndrop_phases = "rule"', "verdict.from", "name the phase"),
    (file("../out.md"), "files[0].path", "inside the workspace"),
    (file("/etc/out.md"), "files[0].path", "inside the workspace"),
    (file("a/{{ mode }}/../../../b"), "files[0].path", "inside the workspace"),
    (file("Journal.jsonl"), "files[0].path", "reserved"),
    (file(".exported"), "files[0].path", "reserved"),
    (ruling('when = "open.rann"'), "phases.rule.when", 'Did you mean "ran"'),
    (ruling('when = "params.lap > 1"'), "phases.rule.when", 'Did you mean "laps"'),
    (ruling(STANCE, 'answer = "turn.stanse"'), "verdict.answer", 'Did you mean "stance"'),
    (
        opening(STANCE + 'require = { that = "turn.stanse", otherwise = "No." }'),
        "phases.open.require[0].that",
        'Did you mean "stance"',
    ),
    (
        opening(STANCE + "rounds = 2\nuntil = \"(turns | tally('stanse')).unanimous\""),
        "phases.open.until",
        'Did you mean "stance"',
    ),
    (file("a").replace('"x"', '"{{ rule.winner }}"'), "files[0].template", '"winner"'),
    (ALONE.replace("items.from", 'items.text = "{{ item.ida }}"\nitems.from'), ITEM, '"idea"'),
    (ALONE.replace('"Argue."', '"Argue."\nto = "con"'), "phases.open.items", "show a DM"),
    (ALONE.replace('sees = "open"', 'sees = "own:open"'), "phases.rule.sees", "no seat's"),
    (ruling("output.dissent = {}"), "phases.rule.output.dissent", "seat and reason"),
    (ruling("output.answer.optional = true", "tally = true"), ANSWER, "cannot be optional"),
    (ruling('output.answer = { type = "int", min = 5, max = 1 }'), ANSWER, "at most max"),
    (ruling('output.answer = { type = "int", max = inf }'), ANSWER, "finite"),
    (ruling('output.answer.type = "agent"'), f"{ANSWER}.type", "[casting]"),
    (ruling("when = false"), "verdict.from", "switched off"),
    (BASE.replace('sees = "open"', ""), "phases.rule.sees", "would ignore the debate"),
    (BASE + "[intake]\ncases = 2", "intake", "nobody would read the cases"),
    (opening(STANCE + 'sections = "Claim"'), "phases.open.sections", "no headings"),
    (opening('to = "pro"').replace('"debaters"', '"pro"'), "phases.open.to", "nobody else"),
    (
        opening('gate = { kind = "note", question = "?" }').replace('"open"', '"clarify"'),
        "phases.clarify.id",
        "is taken",
    ),
    (
        BASE.replace("[seats.con]", "[seats.con_a]\n[seats.con]\ncount = 2"),
        "seats.con",
        '"con_a" is taken',
    ),
    (file(".git/hooks/pre-commit"), "files[0].path", "reserved"),
]


@pytest.mark.parametrize(("text", "key", "cause"), REFUSED, ids=[r[1] for r in REFUSED])
def test_a_faulty_protocol_is_refused_with_its_file_key_and_cause(written, text, key, cause):
    path = written(text)

    with pytest.raises(InputError) as refusal:
        load(path)
    assert str(refusal.value).startswith(f"{path}: {key}: ")
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + BASE.encode(),
        BASE.replace("\n", "\r\n").encode(),
        BASE.encode("utf-16"),
        BASE.encode("cp1252"),
        BASE.replace('"ref"\nsees', '["REF"]\nsees').encode(),
    ],
)
def test_how_a_file_was_saved_changes_nothing(written, saved):
    assert load(written(saved)) == load(written(BASE))


def test_a_prompt_can_live_beside_its_protocol_but_not_outside(written, tmp_path):
    (tmp_path / "secret.md").write_text("private")
    path = written(BASE.replace('"Argue."', '"open.md"'))
    path.with_name("open.md").write_text("From a file.\n")
    path.with_name("link.md").symlink_to(tmp_path / "secret.md")

    assert load(path).phases[0].prompt == "From a file."
    for name in ("../secret.md", "link.md", tmp_path / "secret.md"):
        with pytest.raises(InputError, match="outside the protocol's folder"):
            load(written(BASE.replace('"Argue."', f'"{name}"')))


def test_the_user_beats_the_mode_and_the_mode_the_default(written):
    text = opening('rounds = "$laps"') + "[modes.short]\n[modes.long]\nset.laps = 3\n"
    path = written(text + 'phases.open.prompt = "At length."')

    assert count_turns(load(path)) == 3
    assert count_turns(load(path, "LONG")) == 7
    assert count_turns(load(path, "long", {"Laps": "2"})) == 5
    assert load(path, "long").phases[0].prompt == "At length."


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"laps": "many"}, "takes a whole number"),
        ({"laps": 10}, "at most 9"),
        ({"lap": 1}, 'Did you mean "laps"'),
    ],
)
def test_a_bad_parameter_is_refused(written, values, cause):
    with pytest.raises(InputError, match=cause):
        load(written(BASE), None, values)


def test_a_newer_format_is_refused_by_name(written):
    with pytest.raises(InputError, match="protocol format 2"):
        load(written("format = 2\nnew_key = true\n"))


@pytest.mark.parametrize("name", ["VOTE", "vote", "configs/vote.toml"])
def test_a_bundled_protocol_is_found_from_any_folder(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    assert locate(name) == bundled()["vote"]


def test_an_unknown_protocol_gets_the_nearest_name():
    with pytest.raises(InputError, match='Did you mean "chamber"'):
        locate("chambre")


@pytest.mark.parametrize("name", bundled())
def test_a_resolved_protocol_survives_the_journal(name):
    assert restore(load(name).stored()) == load(name)


@pytest.mark.parametrize("name", bundled())
def test_a_preview_is_the_protocol_that_loads(name):
    for mode in (None, *load(name).modes):
        assert preview(name, mode) == load(name, mode)


def test_a_preview_validates_a_users_protocol(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(BASE.replace("Argue.", "{{ nonesuch }}"), "utf-8")
    with pytest.raises(InputError, match="nonesuch"):
        preview(path)
