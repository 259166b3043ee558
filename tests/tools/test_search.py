import re

import pytest

from runtime.tools import Toolbox, search, source
from runtime.values.brief import Document

FILLER = "The team met on the usual day and went through the usual list.\n\n" * 60
TOPICS = {
    "the failing retries": "A retry failed twice.",
    "cafe zurich": "Le Café de Zürich",
    "user profile": "def loadUserProfile(): ...",
    "max_pool_size": "maxPoolSize = 4",
    "миграция": "МИГРАЦИЯ базы",
    "数据库迁移": "我们明年迁移数据库。",
    "サーバー": "新しいｻｰﾊﾞｰに移す",
    "서버": "서버를 옮긴다",
    "ฐานข้อมูล": "ย้ายฐานข้อมูลปีหน้า",
    "किताब": "यह किताब नई है",
    "كتاب": "هذا كِتَاب جديد",
    "CO2": "It emits CO₂.",
    "H₂O": "It needs H2O.",
    "10⁶": "It holds 10⁶ rows.",
    "10^6": "It holds 10⁶ rows.",
    "m2": "It covers 80 m².",
    "$250": "It costs $250³ each.",
    "licence": "It needs a licence⁴.",
}
DOCUMENTS = [
    Document("filler", FILLER),
    *(Document(f"d{n}", text) for n, text in enumerate(TOPICS.values())),
]


async def passages(query, documents=DOCUMENTS, groups=("documents",), limit=2_000, root=None):
    result = await Toolbox(root).passages(query, groups, documents, limit)
    assert not result.failed
    return result.text


@pytest.mark.parametrize(("query", "text"), TOPICS.items())
async def test_the_best_passage_comes_first_in_any_script(query, text):
    assert (await passages(query)).split("\n")[1] == text


@pytest.mark.parametrize("query", ["volcano", "", "?!", "106", "2503"])
async def test_no_match_is_empty_text(query):
    assert await passages(query) == ""


async def test_a_passage_from_the_middle_of_a_struck_clause_is_still_struck():
    filler = "The parties shall meet. " * 100
    text = f"Kept. ~~{filler}Refunds are free. {filler.strip()}~~ Penalties apply."
    documents = [Document("terms", text)]

    refunds = (await passages("refunds", documents)).split("\n")[1]
    assert re.fullmatch(r"~~[^~]*Refunds are free[^~]*\.~~ ?", refunds)
    assert re.search(r"\n~~[^~]+~~ Penalties apply\.\Z", await passages("penalties", documents))


async def test_a_passage_is_headed_by_the_place_where_it_stands():
    text = f"[page 1]\n{FILLER}[page 2]\n{FILLER}Latency doubled.\n{FILLER}"
    heading, body = (await passages("latency", [Document("r.pdf", text)])).split("\n", 1)
    first, last = map(int, re.fullmatch(r"\[r.pdf, page 2, lines (\d+)-(\d+)\]", heading).groups())
    assert "Latency doubled." in body
    assert body.split("\n") == text.split("\n")[first - 1 : last]


@pytest.mark.parametrize("limit", [40, 300, 1_000])
async def test_passages_fit_their_allowance(limit):
    documents = [Document(str(n), f"{n} usual {n}\n" * 99) for n in range(9)]
    assert limit / 4 < (await passages("usual", documents, limit=limit)).tokens <= limit


async def test_only_granted_groups_are_searched_and_a_passage_is_given_once(tmp_path):
    (tmp_path / "a.md").write_text("quota one")
    (tmp_path / "b.md").write_text("quota two")
    documents = [Document("brief.md", "quota one")]

    async def sources(*groups):
        found = await passages("quota", documents, groups, root=tmp_path)
        return re.findall(r"\[(\S+),", found)

    assert await sources("documents") == ["brief.md"]
    assert await sources("files") == ["a.md", "b.md"]
    assert await sources("files", "documents") == ["brief.md", "b.md"]
    assert await sources("checks") == []


async def test_a_search_pages_through_ties_in_the_order_of_the_documents():
    documents = [Document(f"d{n}", "quota") for n in range(11)]
    first = await Toolbox().run("search_documents", {"query": "quota"}, documents)
    assert first.text.endswith("[3 weaker match(es) remain. See them with skip=8.]")
    rest = await Toolbox().run("search_documents", {"query": "quota", "skip": 8}, documents)
    assert re.findall(r"\[(d\d+),", first.text + rest.text) == [d.name for d in documents]


async def test_another_seat_s_documents_are_neither_found_nor_counted():
    mine = [Document("a", "apple"), Document("b", "pear")]
    theirs = [Document(f"t{n}", "apple") for n in range(20)]
    box, query = Toolbox(), {"query": "apple pear"}
    await box.run("search_documents", query, [*theirs, *reversed(mine)])
    found = await box.run("search_documents", query, mine)
    assert found.text == "[a, line 1]\napple\n\n[b, line 1]\npear"


async def test_a_document_is_scrubbed_and_indexed_once(monkeypatch):
    scrubbed = []
    monkeypatch.setattr(source, "scrub", lambda text: scrubbed.append(text) or text)
    box = Toolbox()
    for query in TOPICS:
        await box.run("search_documents", {"query": query}, DOCUMENTS)
        await box.run("read_document", {"name": "d1"}, DOCUMENTS)
        await box.passages(query, ["documents"], DOCUMENTS[1:], 100)
    assert scrubbed == [document.text for document in DOCUMENTS]


async def test_what_has_gone_to_disk_ranks_the_same(monkeypatch):
    query = " ".join(["usual team", *TOPICS])
    in_memory = await passages(query)
    monkeypatch.setattr(search, "_HELD_TERMS", 3)
    assert await passages(query) == in_memory


async def test_a_small_allowance_gets_the_part_of_a_passage_that_matches():
    text = f"{FILLER}Latency doubled.\n\n{FILLER}"
    heading, body = (await passages("latency", [Document("r", text)], limit=60)).split("\n", 1)
    first, last = map(int, re.findall(r"\d+", heading))
    assert "Latency doubled." in body
    assert body.split("\n") == text.split("\n")[first - 1 : last]
