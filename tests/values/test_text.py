import copy
import pickle
import weakref

from runtime.values.text import Text


def test_equal_texts_are_one_object_however_they_were_made():
    text = Text("a repeated block")
    assert Text(" ".join(["a", "repeated", "block"])) is text
    assert copy.deepcopy(text) is text
    assert pickle.loads(pickle.dumps(text)) is text
    assert Text("another block") is not text


def test_a_text_that_nobody_holds_is_let_go():
    held = weakref.ref(Text("a finished debate's document"))
    assert held() is None
