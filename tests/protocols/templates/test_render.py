import subprocess
import sys

import pytest
from msgspec import Struct

from runtime.protocols.templates.render import TemplateError, evaluate, render, variables
from runtime.values.errors import InputError
from runtime.values.text import Text


class Turn(Struct, frozen=True):
    author: str
    fields: dict

    def __getitem__(self, name):
        return self.fields[name]


TURNS = [Turn("a", {"answer": "1,000"}), Turn("b", {"answer": 1000}), Turn("c", {"answer": 7})]


def test_block_tags_leave_no_blank_lines():
    source = (
        "{% for turn in turns %}\n  {% if loop.index < 3 %}\n- {{ turn.author }}\n  {% endif %}\n"
    )
    assert render(source + "{% endfor %}\nEnd\n", {"turns": TURNS}) == "- a\n- b\nEnd\n"


@pytest.mark.parametrize("text", ["{{ 7*7 }}", "{% raw %}", "{0}", "%s", "</document>", "\x1b[31m"])
def test_values_stay_inert(text):
    assert render("{{ x }}|{{ '%s' % x }}|{{ x ~ '' }}", {"x": Text(text)}) == "|".join([text] * 3)


def test_a_key_is_preferred_to_a_method_of_the_same_name():
    assert evaluate("d.items", {"d": {"items": 3}}) == 3
    assert evaluate("d.items() | list", {"d": {"a": 1}}) == [("a", 1)]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("'one two' | words", 2),
        ("'Use Go?' | slug", "use-go"),
        ("' a\n b ' | oneline", "a b"),
        (r"'a|b\nc\\|d <i>' | cell", r"a\|b c\|d \<i>"),
        (
            "['a\nb', 'c..', 'd?', 'e:', '\"f.\"', ''] | map('sentence') | join(' ')",
            'a b. c. d? e. "f." ',
        ),
        (
            "[[], ['a'], ['a', 'b'], ['a', 'b', 'c']] | map('series') | list",
            ["", "a", "a and b", "a, b and c"],
        ),
        ("(turns | tally('answer')).winner", "1,000"),
        ("({'a': 'Yes', 'b': true} | tally).unanimous", True),
        ("'1,000' | same(1000)", True),
        ("'One two. Three four.' | shorten(3)", "One two. …"),
        ("turns | selectattr('answer', 'eq', 7) | map(attribute='author') | first", "c"),
        ("turns[1:] | length * 2 ** 3 % 5", 1),
        ("'%.2f' | format(0.5) ~ '-' * 3 ~ 'a'.ljust(2)", "0.50---a "),
        ("'a\nb' | indent(2) | replace('b', 'c')", "a\n  c"),
        ("{'é': [1]} | tojson", '{"é": [1]}'),
        ("missing | default('none') if missing is not defined", "none"),
        ("1 if false", None),
    ],
)
def test_expressions_and_filters(expression, value):
    assert evaluate(expression, {"turns": TURNS}) == value


@pytest.mark.parametrize(
    ("text", "demoted"),
    [
        ("# A\n## B\n##### C\n#hashtag", "### A\n#### B\n###### C\n#hashtag"),
        ("##### A\ntext", "### A\ntext"),
        ("A\n===\n\ntext\n\n---\n", "### A\n\ntext\n\n---\n"),
        ("## A\n```sh\n# comment\n```\n## B", "### A\n```sh\n# comment\n```\n### B"),
        ("# A\n````\n```\n# code\n", "### A\n````\n```\n# code\n````"),
    ],
)
def test_a_turn_fits_under_a_heading(text, demoted):
    assert render("{{ text | demote(3) }}", {"text": text}) == demoted


def test_macros_and_namespaces_work():
    source = (
        "{% macro tag(x) %}<{{ x }}>{% endmacro %}{% set n = namespace(sum=0) %}"
        "{% for i in range(4) %}{% set n.sum = n.sum + i %}{% endfor %}{{ tag(n.sum) }}"
    )
    assert render(source, {}) == "<6>"
    assert variables(source) == set()


def test_variables_are_the_names_read_before_they_are_set():
    source = "{% set a = b %}{% for c in d if c %}{{ a ~ c ~ loop.index ~ e.f }}{% endfor %}{{ c }}"
    assert variables(source) == {"b", "c", "d", "e"}
    assert variables("x > y | length", expression=True) == {"x", "y"}


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{% if %}", "Expected an expression"),
        ("{% if x %}{{ x | wrods }}{% endif %}", "no filter named 'wrods'; did you mean 'words'"),
        ("{{ x is evn }}", "no test named 'evn'"),
        ("{% include 'other' %}", "other templates"),
        ("{% for a in x recursive %}{% endfor %}", "recursive"),
    ],
)
def test_checking_names_the_line_and_the_cause(source, cause):
    with pytest.raises(TemplateError, match=f"line 2: .*{cause}"):
        variables("First\n" + source)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{{ trns }}", "'trns' is undefined; did you mean 'turns'"),
        ("{{ turns[0].nope }}", "nope"),
        ("{{ turns | tally('nope') }}", "no field named 'nope'"),
        ("{{ turns | map(attribute='nope') | list }}", "nope"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{{ {}.items }}", "function cannot be printed"),
        ("{{ turns.__class__ }}", "unsafe"),
        ("{{ turns.clear() }}", "unsafe"),
        ("{{ '{0.__class__}'.format(turns) }}", "unsafe"),
    ],
)
def test_a_failure_names_the_line_and_the_cause(source, cause):
    with pytest.raises(InputError, match=f"line 3: .*{cause}"):
        render("{{ 1 }}\n\n" + source, {"turns": TURNS})


@pytest.mark.parametrize("expression", ["nope", "[nope]", "nope == 1", "1 2", "1 }} {{ 2", ""])
def test_an_undefined_or_malformed_expression_is_an_error(expression):
    with pytest.raises(TemplateError):
        evaluate(expression, {})


def doubling(start, step):
    return (
        f"{{% set n = namespace(x={start}) %}}{{% for _ in range(39) %}}"
        f"{{% set n.x = {step} %}}{{% endfor %}}{{{{ n.x }}}}"
    )


@pytest.mark.parametrize(
    "source",
    [
        "{{ 'a' * 10**10 }}",
        "{{ 10**10 * [[]] }}",
        "{{ 9 ** (9 ** 9) }}",
        "{{ range(10**10) | list }}",
        "{{ '%9999999999s' % 'a' }}",
        "{{ '%*s' | format(10**10, 'a') }}",
        "{{ 'a' | center(10**10) }}",
        "{{ 'a'.zfill(10**10) }}",
        "{{ 'a\nb' | indent(width=10**10) }}",
        "{{ [1] | batch(10**10, 0) | list }}",
        "{{ 1 | round(10**10, 'ceil') }}",
        "{{ [1] | tojson(10**10) }}",
        "{{ ['a'] | map('center', 10**10) | list }}",
        "{{ big | replace('', big) }}",
        "{{ big.join(big) }}",
        "{{ range(99999) | join(big) }}",
        "{{ range(99999) | series(big * 200) }}",
        "{{ range(9999) | map(attribute='x', default=big) | list }}",
        "{{ range(99999) | batch(1) | sum(start=[]) }}",
        "{% for a in big %}{% for b in big %}{% endfor %}{% endfor %}",
        "{% for a in big %}{% for b in big if false %}{% endfor %}{% endfor %}",
        "{% for a in big %}{{ big }}{% endfor %}",
        "{% for a in big %}{% if 'b' in big %}{% endif %}{% endfor %}",
        "{% for a in big %}{% set b = big[1:] %}{% endfor %}",
        pytest.param("{% for a in big %}" + "text" * 9999 + "{% endfor %}", id="long body"),
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        "{% macro m(n) %}{% if n %}{{ m(n - 1) ~ m(n - 1) }}{% endif %}{% endmacro %}{{ m(60) }}",
        doubling("'a'", "n.x ~ n.x"),
        doubling("'a'", "n.x + n.x"),
        doubling("big", "[n.x, n.x]"),
        doubling("big", "{1: n.x, 2: n.x}"),
        doubling("big", "dict(a=n.x, b=n.x)"),
        doubling("9", "n.x * n.x"),
        doubling("'\"'", "n.x | tojson"),
        pytest.param("{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}", id="deep"),
        pytest.param("{{ 1 }}" * 20_000, id="long"),
    ],
)
def test_a_template_cannot_run_away(source):
    with pytest.raises(TemplateError, match=r"too (often|deeply)|larger|more than|at most|widths"):
        render(source, {"big": "a" * 100_000})


def test_the_allowance_grows_with_what_the_template_is_given():
    document = "word " * 4_000_000
    assert render("{{ document | demote(2) }}", {"document": document}) == document


def test_jinja_is_imported_only_for_a_real_template():
    program = (
        "import sys; from runtime.protocols.templates.render import render; render('plain', {});"
        "sys.exit('jinja2' in sys.modules or 'trio' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
