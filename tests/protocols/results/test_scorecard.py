import pytest

from runtime.protocols.language.loading import BUNDLED, load_inline
from runtime.protocols.language.scoring import Criterion
from runtime.protocols.results.scorecard import Cell, Option, Reweighting, weigh
from runtime.values.errors import InputError


def card(weights, **scores):
    options = [
        Option(name, name, tuple(Cell(n, "") for n in row), sum(map(int.__mul__, row, weights)))
        for name, row in scores.items()
    ]
    return weigh([Criterion(name, w) for name, w in zip("xy", weights, strict=False)], options)


def test_a_tie_has_no_winner_and_says_what_would_break_it():
    tie = card((2, 2), a=(5, 1), b=(1, 5), c=(1, 1))

    assert (tie.outcome, tie.winner, tie.runner_up) == ("Tie: a / b", None, None)
    assert Reweighting("y", 2, 3, ("b",)) in tie.sensitive_to


def test_the_runner_up_wins_at_the_least_change_that_puts_it_ahead():
    clear = card((5, 2), a=(5, 1), b=(1, 5))

    assert (clear.winner, clear.sensitive_to) == ("a", ())
    assert clear.runner_up_wins_if == Reweighting("x", 5, 1, ("b",))


def test_no_weights_help_an_option_that_is_worse_on_everything():
    for beaten in (card((1, 1), a=(3, 3), b=(2, 2)), card((1,), a=(3,), b=(2,))):
        assert (beaten.runner_up, beaten.sensitive_to, beaten.runner_up_wins_if) == ("b", (), None)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('scores = "criteria"', 'scores = "case"', "each with a weight"),
        ('type = "int", min = 1', 'type = "number", min = 1', "each with a weight"),
        ('kind = "select", redo', 'kind = "edit", redo', "cannot be skipped or edited"),
    ],
)
def test_scores_need_weights_that_code_can_read(old, new, cause):
    with pytest.raises(InputError, match=cause):
        load_inline((BUNDLED / "choose.toml").read_text().replace(old, new))
