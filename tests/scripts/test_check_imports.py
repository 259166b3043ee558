import pytest

from scripts.check_imports import circles, private_uses

OWN = "class Box:\n    def __init__(self):\n        self._lid = 1\n"


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("from trio._core import run", 1),
        ("from trio import _core", 1),
        ("import trio._core", 1),
        ("client._platform = 'Linux'", 1),
        ("getattr(client, '_platform')", 1),
        ("box._lid, box.__class__", 0),
    ],
)
def test_a_private_name_is_reported_unless_the_folder_defines_it(tmp_path, source, found):
    (tmp_path / "box.py").write_text(OWN)
    (tmp_path / "user.py").write_text(source)
    assert len(list(private_uses(tmp_path))) == found


def test_a_circle_is_reported_even_through_an_import_in_a_function(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (package := tmp_path / "circular").mkdir()
    (package / "__init__.py").touch()
    (package / "a.py").write_text("import circular.b")
    (package / "b.py").touch()
    assert not list(circles("circular"))
    (package / "b.py").write_text("def late():\n    import circular.a")
    [fault] = circles("circular")
    assert "circular.a -> circular.b" in fault
