import pytest

from runtime.protocols.checks.figure_declarations import Declarations, Estimate, from_prose
from runtime.protocols.checks.figure_marks import calculations, estimates, traced
from runtime.protocols.checks.figure_sources import Material
from runtime.protocols.checks.figures import problem, trace

NOTE = """\
# The depot

We run 140 vans from one depot, with five mechanics. Fuel costs $58,200 a month.

| Make | Vans | Mean age |
|---|---|---|
| Ford | 52 | 4.5 years |
| Iveco | 41 | 7 years |

Seven breakdowns cost 310 mechanic-hours last winter. Five were in vans with no heater.

## Pilot

We converted six vans, at a median of 6 hours each. Range fell 9%, and a battery costs €12,500.
A charger takes 250 to 450 hours to install. We hold 38 permits. Of those, 33 cover the centre.
The fleet drives 1.2 million km a year.
"""
MATERIAL = Material([("note.md", NOTE)])
TRAINING = Estimate("20–30 hours to train the mechanics", "the last course", "ask the trainer")


def figures(text, *sums, guesses=(), targets=()):
    return trace([text], Declarations(sums, guesses, targets), MATERIAL)


def origins(*given, **named):
    return {figure.text: figure.origin for figure in figures(*given, **named)}


@pytest.mark.parametrize(
    ("text", "figure", "line"),
    [
        ("All 140 vans would change.", "140 vans", 3),
        ("It is a 140-van fleet.", "140-van", 3),
        ("Only five mechanics work at the depot.", "five mechanics", 3),
        ("The depot has 5 mechanics.", "5 mechanics", 3),
        ("Fuel is **$58,200** a month.", "$58,200", 3),
        ("Fuel is $58k a month.", "$58k", 3),
        ("Fuel is about 58,000 dollars.", "58,000 dollars", 3),
        ("There are 52 Ford vans.", "52 Ford vans", 7),
        ("Iveco, which makes 41, is older.", "41", 8),
        ("The Fords are 4.5 years old.", "4.5 years", 7),
        ("Breakdowns took 310 hours.", "310 hours", 10),
        ("Breakdowns took roughly 300 hours.", "300 hours", 10),
        ("Five breakdowns were in unheated vans.", "Five breakdowns", 10),
        ("The pilot's median was six hours.", "six hours", 14),
        ("Range fell by nine percent in the pilot.", "nine percent", 14),
        ("A battery is EUR 12,500.", "EUR 12,500", 14),
        ("A charger needs 250–450 hours.", "250–450 hours", 15),
        ("A charger needs between 250 and 450 hours.", "250 and 450 hours", 15),
        ("A charger may need 450 hours.", "450 hours", 15),
        ("Just 33 permits cover the centre.", "33 permits", 15),
        ("They drive 1,200,000 km a year.", "1,200,000 km", 16),
    ],
)
def test_a_figure_of_the_users_is_found_however_it_is_written(text, figure, line):
    [found] = figures(text)
    assert (found.text, found.origin, found.source) == (figure, "source", "note.md")
    assert found.place == f"line {line}"


@pytest.mark.parametrize(
    "text",
    [
        "All 150 vans would change.",
        "The pilot covered five vans.",
        "The pilot covered 5 vans.",
        "It would take 140 hours.",
        "Fuel is $58,200 a year.",
        "Fuel is €58,200 a month.",
        "Fuel is $58,000 a month.",
        "Fuel is $62k a month.",
        "Breakdowns took 310 days.",
        "We employ 310 mechanics.",
        "Range fell 6%.",
        "A charger needs 250–500 hours.",
        "They drive 1.2 billion km a year.",
        "Twenty-five vans are idle.",
        "Charging is 3x faster.",
        "Convert 35 vans first.",
        "It would take 52 hours.",
        "We pay 41 tolls.",
        "A charger needs 310–450 hours.",
    ],
)
def test_the_same_digits_elsewhere_excuse_nothing(text):
    assert [figure.origin for figure in figures(text)] == ["untraced"]


@pytest.mark.parametrize(
    "text",
    [
        "Decide by 12 January 2027, or on March 30, 2027-04-01 at 14:30, in Q4 or the 1990s.",
        "1. Ask.\n2) Wait.\n\n## 14. Go on\n\n- 15. Stop (4).",
        "PEP 751 requires Python 3.12, uv 0.6.15, v2 and Postgres 16 on x86-64.",
        "RFC 2789 covers p99, S3, GPT-4, SHA-256, HTTP/2, 24/7 cover and issue #48409.",
        "See page 14, p. 22, lines 30–45, section 4.2 and [17], then phase 5 in week 12.",
        "Three reasons support one of the two, and the 15th point is moot.",
        "Run `retry --max 500`, or see https://example.org/2500 and [this](a/77.md).",
        "The 2027 budget is set.\n\n```\nlimit = 9000\n```",
    ],
)
def test_dates_list_numbers_versions_and_names_raise_no_alarm(text):
    assert figures(text) == ()


@pytest.mark.parametrize(
    "formula",
    [
        "140 vans × 6 hours = 840 hours",
        "140 vans * 6 hours/van = 840 mechanic-hours",
        "Whole fleet: 140 x 6 hours (the pilot's median) = 840 hours",
        "840 hours = 140 vans × 6 hours",
        "(52 vans + 41 vans) × 6 hours = 93 × 6 = 558 hours",
        "140 vans - 52 vans = 88 vans",
        "140 vans − 52 vans = 88 vans",
        "52/140 = 37%",
        "52 vans ÷ 140 vans × 100 = 37.1%",
        "$58,200 a month × 12 months ≈ $700k a year",
        "9% of $58,200 = $5,238",
        "$58,200 × (1 - 9%) = $53,000",
        "310 hours / 6 hours = 52 vans",
        "250–450 hours + 310 hours = 560–760 hours",
        "$58,200 × (1 + 9%)^2 = $69,147",
    ],
)
def test_a_right_sum_is_accepted_as_people_write_it(formula):
    [found] = figures("", formula)
    assert (found.origin, found.formula, found.estimated) == ("calculation", formula, False)


@pytest.mark.parametrize(
    ("formula", "why"),
    [
        ("140 vans × 6 hours = 1,074 hours", "It comes to 840, not 1,074 hours."),
        ("140 vans × 6 hours = 900 hours", "It comes to 840, not 900 hours."),
        ("140 vans - 52 vans = 89 vans", "It comes to 88, not 89 vans."),
        ("52 vans / 140 vans = 42%", "It comes to 37.14, not 42%."),
        ("250–450 hours + 310 hours = 560 hours", "It comes to 560 to 760, not 560 hours."),
        ("140 vans × 4 hours = 560 hours", "No origin was found for “4 hours”."),
        ("140 vans + 60 = 200 vans", "No origin was found for “60”."),
        ("12 × 60 = 720 hours", "No origin was found for “12”, “60”."),
        ("140 vans / (6 hours - 6 hours) = 1 van", "It comes to no number"),
        ("140 ^ 140 ^ 140 = 1", "It comes to no number"),
        ("95 vans = 95 vans", "Code cannot read it."),
        ("140 vans times six", "Code cannot read it."),
        ("140 vans × (6 hours = 840 hours", "Code cannot read it."),
        ("", "Code cannot read it."),
    ],
)
def test_a_wrong_sum_is_untraced_and_its_author_is_told_why(formula, why):
    [found] = figures("", formula)
    assert found.origin == "untraced"
    assert f"“{formula}”: {why}" in problem([found])


def test_sums_may_come_in_any_order_but_not_in_a_circle():
    late, early = "840 hours + 310 hours = 1,150 hours", "140 vans × 6 hours = 840 hours"
    assert origins("It takes 1,150 hours.", late, early)["1,150 hours"] == "calculation"
    assert origins("It takes 1,150 hours.", f"{early}; {late}")["1,150 hours"] == "calculation"
    circle = "500 hours + 310 hours = 810 hours", "810 hours - 310 hours = 500 hours"
    assert set(origins("It takes 810 hours.", *circle).values()) == {"untraced"}


def test_what_is_computed_from_an_estimate_is_an_estimate():
    formula = "140 vans × 6 hours + 20–30 hours = 860–870 hours"
    total, guess = found = figures("It takes 860–870 hours.", formula, guesses=(TRAINING,))
    assert (total.origin, total.estimated) == ("calculation", True)
    assert (guess.basis, guess.check) == ("the last course", "ask the trainer")
    assert (estimates(found), calculations(found)) == ([guess], [total])


def test_a_figure_that_the_material_gives_for_something_else_is_untraced():
    told = problem(figures("Installing a charger takes 310 hours."))
    assert "The nearest is “250 to 450 hours” (note.md, line 15)." in told


def test_a_target_is_no_estimate():
    [found] = figures("Stop if a van takes over 20 hours.", targets=("20 hours a van",))
    assert (found.origin, found.estimated) == ("target", False)


def test_a_declaration_covers_only_its_own_unit():
    assert origins("We have 20 vans.", targets=("20 hours a van",))["20 vans"] == "untraced"


def test_an_estimate_does_not_make_a_guess_of_the_fact_that_it_cites():
    guess = Estimate("700 hours for the 140 vans", "a guess", "time it")
    found = origins("The 140 vans need 700 hours.", guesses=(guess,))
    assert found == {"140 vans": "source", "700 hours": "estimate"}


def test_the_author_is_shown_the_figure_that_it_may_have_meant():
    told = problem(figures("Breakdowns cost 340 hours last winter."))
    assert "“340 hours”, in “Breakdowns cost 340 hours last winter.”" in told
    assert "The nearest is “310 mechanic-hours” (note.md, line 10)." in told


def test_a_reader_sees_which_figures_are_estimates_and_which_have_no_origin():
    text = "The pilot's median was 6 hours. Painting needs 6 hours. It leaves 95 vans in Q4."
    found = figures(text, guesses=(Estimate("6 hours of painting", "a guess", "paint one"),))
    assert traced(text, found) == (
        "The pilot's median was 6 hours. Painting needs 6 hours†. "
        "It leaves 95 vans [untraced] in Q4."
    )
    assert traced("- **Painting needs 6 hours.**", found, "*") == "- **Painting needs 6 hours*.**"


def test_prose_declares_on_lines_of_its_own():
    declared, text = from_prose(
        "It takes 840 hours and $90.\n\n- **Calculation:** 140 vans × 6 hours = 840 hours\n"
        "Estimate: $90 for paint\nTarget: 3 days a van"
    )
    found = {figure.text: figure.origin for figure in trace([text], declared, MATERIAL)}
    assert found == {"840 hours": "calculation", "$90": "untraced", "3 days": "target"}


@pytest.mark.parametrize(
    "text", ["9" * 5000 + " vans", "about 0 vans", "1,2,3.4.5 vans", "about 0." + "0" * 400 + "1%"]
)
def test_an_absurd_number_is_never_the_users(text):
    assert "source" not in origins(text, f"{text} × 140 vans = {text}").values()
