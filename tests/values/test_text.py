import copy
import hashlib
import pickle
import weakref

import pytest

from runtime.journal.codec import Codec
from runtime.journal.events import FORMAT, RunStarted
from runtime.values.brief import Brief, Document
from runtime.values.setup import Setup
from runtime.values.text import LONG, Text, estimate_tokens, fitting_length, stretches


def test_equal_texts_are_one_object_however_they_were_made():
    text = Text("a repeated block")
    assert Text(" ".join(["a", "repeated", "block"])) is text
    assert copy.deepcopy(text) is text
    assert pickle.loads(pickle.dumps(text)) is text
    assert Text("another block") is not text


def test_a_text_that_nobody_holds_is_let_go():
    held = weakref.ref(Text("a finished debate's document"))
    assert held() is None


@pytest.mark.parametrize("unit", ['A "line" – \\ 🙂\n\n', "words – only ", "字"])
def test_a_long_text_is_taken_in_stretches_and_comes_out_the_same(unit):
    whole = unit * (LONG // len(unit) + 99)
    parts, text = list(stretches(whole)), Text(whole)
    assert ("".join(parts), max(map(len, parts)) < LONG / 4) == (whole, True)
    assert text.digest == hashlib.blake2b(whole.encode(), digest_size=16).digest()
    narrow = len(whole.encode("ascii", "ignore"))
    assert text.tokens == narrow * 2 // 7 + (len(whole.encode()) - narrow) // 2 + 1
    fits = fitting_length(whole, 5000)
    assert estimate_tokens(whole[:fits]) <= 5000 < estimate_tokens(whole[: fits + 1])

    documents = (Document("a", text), Document("b", Text(f"{whole}!")), Document("c", text))
    setup = Setup(protocol=Text("{}"), brief=Brief("Why?", documents), models={}, profiles={})
    event = RunStarted(seq=1, format=FORMAT, id="1", version="1", setup=setup)
    assert Codec().decode([Codec().encode(event)]) == [event]
