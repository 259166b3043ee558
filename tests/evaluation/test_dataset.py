import pytest

from runtime.evaluation.dataset import DatasetItem, closed_set, read_dataset
from runtime.values.errors import InputError


def read(tmp_path, name, content, **columns):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_dataset(path, **columns)


@pytest.mark.parametrize(
    ("name", "content", "lines"),
    [
        ("a.csv", 'question,answer\n"A, b?",-5\nC?,7\n', [2, 3]),
        ("a.csv", "\ufeffQuiz;\r\n;\r\n Question ;ANSWER\r\nA, b?;-5\r\n;\r\nC?;7\r\n", [4, 6]),
        ("a.csv", "sep=;\nanswer;question;\n-5;A, b?;\nanswer;question;\n7;C?\n", [3, 5]),
        ("a.txt", "question\tanswer\nA, b?\t-5\nC?\t7".encode("utf-16"), [2, 3]),
        ("a.jsonl", '{"question":"A, b?","answer":-5}\n\n{"Question":"C?","answer":"7"}', [1, 3]),
        ("a.json", '[\n{"question":"A, b?",\n"answer":-5},\n{"question":"C?","answer":7}]', [2, 4]),
        (
            "a.json",
            '{"v":1,"rows":[{"question":"A, b?","answer":-5},{"question":"C?","answer":[7]}]}',
            [1, 1],
        ),
    ],
)
def test_exports_read_like_clean_files(tmp_path, name, content, lines):
    assert read(tmp_path, name, content) == [
        DatasetItem(lines[0], "A, b?", "-5"),
        DatasetItem(lines[1], "C?", "7"),
    ]


def test_named_columns_lists_booleans_and_worked_solutions(tmp_path):
    rows = '{"q":"A?","a":false,"facts":["x","y"],"more":[{}]}\n{"q":"B?","a":"2+2\\n#### 4"}'
    items = read(tmp_path, "a.jsonl", rows, question="Q", answer="a", evidence="facts")
    assert items == [DatasetItem(1, "A?", "false", "x\ny"), DatasetItem(2, "B?", "4")]


def test_one_row_that_holds_a_list_of_objects_is_a_row(tmp_path):
    row = '{"question":"A?","answer":1,"notes":[{"by":"x"}]}'
    assert read(tmp_path, "a.jsonl", row) == [DatasetItem(1, "A?", "1")]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.csv", "Title\nquestion,answr\nA?,1", 'line 2: there is no column "answer".*answr'),
        ("a.csv", 'question,answer\n"A\nb?",1\nC?, \n,2', r'(?s)line 4: "answer" is.*line 5: "que'),
        ("a.csv", "question,answer\nA?,1,000", "line 2: the row has 3 cell"),
        ("a.csv", "question,answer\nA?,1\nB?", "line 3: the row has 1 cell"),
        ("a.csv", 'question,answer\nA?,1\n"B?,2\nC?,3', "line 3: a quoted cell"),
        ("a.csv", "question,answer,answer\nA?,1,2", "line 1: more than one column"),
        ("a.csv", "question,answer\n", "has no rows"),
        ("a.json", "[]", "has no rows"),
        ("a.json", "7", "line 1: a row must be an object"),
        ("a.json", '"abc"', "line 1: a row must be an object"),
        ("a.json", "", "has no rows"),
        ("a.json", '[\n{"question":"A?","answer":1},\n3]', "line 3: a row must be an object"),
        ("a.json", '[\n{"question":"A?",\n"answer":}]', "line 3: this is not valid JSON"),
        ("a.jsonl", '{"question":"A?","answer":1\n{"question":"B?"}', "line 1: this is not valid"),
        ("a.jsonl", '{"question":"A?","answer":1}\n{"question":"B?"}', "line 2: there is no col"),
        ("a.jsonl", '{"question":"A?","answer":null}', 'line 1: "answer" is empty'),
        ("a.jsonl", '{"question":"A?","answer":NaN}', 'line 1: "answer" is empty'),
        ("a.jsonl", '{"question":"A?","answer":[1,2]}', "line 1.*several values"),
        pytest.param("a.json", "[" * 200_000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_row_is_named_with_its_line(tmp_path, name, content, said):
    with pytest.raises(InputError, match=said):
        read(tmp_path, name, content)


def test_an_evidence_column_that_no_row_has_is_refused(tmp_path):
    with pytest.raises(InputError, match='no column "fact"'):
        read(tmp_path, "a.jsonl", '{"question":"A?","answer":1,"facts":"x"}', evidence="fact")


@pytest.mark.parametrize(
    ("answers", "choices"),
    [(["TRUE"], ("yes", "no")), ("BAba" * 2, ("A", "B")), ("123", ()), ("7" * 9, ())],
)
def test_only_a_few_recurring_answers_are_a_closed_set(answers, choices):
    assert closed_set([DatasetItem(1, "?", answer) for answer in answers]) == choices


@pytest.mark.parametrize(
    "row", ["A?;2,5", "A?;(5)", "A?;5-", "A?;1 000", "A?;1.000", "A?;#N/A", "Total;7"]
)
def test_what_a_spreadsheet_left_ambiguous_is_never_guessed(tmp_path, row):
    with pytest.raises(InputError, match="line 4") as refused:
        read(tmp_path, "a.csv", f"question;answer\nB?;1,000\nC?;-2.5\n{row}")
    assert str(refused.value).count(", line ") == 1
