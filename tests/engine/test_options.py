import pytest

from runtime.engine.options import NAMES, Options


def test_no_two_structs_share_an_options_name():
    groups = [getattr(Options(), group) for group in Options.__struct_fields__]
    assert len(NAMES) == sum(len(group.__struct_fields__) for group in groups)


def test_options_go_to_their_structs_by_name_and_come_back():
    given = {"brief": "brief.toml", "budget": 0, "screen": False, "root": "src", "commit": True}
    options = Options.of(**given)
    assert (options.brief.file, options.tuning.budget) == ("brief.toml", 0)
    assert (options.permissions.root, options.output.commit) == ("src", True)
    assert options.by_name() == given
    assert Options.among(given | {"mode": None, "as_json": True}) == options


def test_a_misspelled_option_is_never_ignored():
    with pytest.raises(KeyError, match="budgte"):
        Options.of(budgte=1)
