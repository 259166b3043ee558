import pytest

from runtime.documents.errors import Unreadable
from runtime.documents.office.pptx import read
from tests.support.office_files import HIDDEN, pptx, run, shape


def blocks(*shapes, **parts):
    text, notices = read(pptx("".join(shapes), **parts))
    assert notices == ()
    return text.removeprefix("[slide 1]\n").split("\n\n")


def graphic(content):
    return f"<graphicFrame><graphic><graphicData>{content}</graphicData></graphic></graphicFrame>"


def test_the_title_comes_first_and_each_column_stays_under_its_heading():
    assert blocks(
        shape("$9", at=(55, 30, 40, 30)),
        shape("Source", at=(5, 90, 90, 5)),
        f"<grpSp>{shape('$5', at=(5, 30, 40, 30))}{shape('Build', at=(5, 20, 40, 9))}</grpSp>",
        shape("Buy", at=(55, 19, 40, 9)),
        shape("Options", at=(5, 70, 90, 5), role='type="title"'),
    ) == ["# Options", "Build", "$5", "Buy", "$9", "Source"]


def test_placeholders_take_their_place_and_bullets_from_the_layout_and_master():
    left, right = shape(at=(0, 0, 40, 90), role='idx="2"'), shape(at=(50, 0, 9, 9), role='idx="1"')
    bullets = '<bodyStyle><lvl1pPr><buChar char="•"/></lvl1pPr></bodyStyle>'
    assert blocks(
        shape("Right", role='idx="1"'),
        shape("Left", role='idx="2"'),
        slideLayout=f"<sldLayout>{left}{right}</sldLayout>",
        slideMaster=f"<sldMaster><txStyles>{bullets}</txStyles></sldMaster>",
    ) == ["- Left", "- Right"]


def test_lists_keep_their_numbers():
    outer = '<pPr><buAutoNum type="arabicPeriod" startAt="3"/></pPr>' + run("Step")
    inner = '<pPr lvl="1"><buAutoNum type="alphaLcParenR"/></pPr>' + run("part")
    roman = '<pPr lvl="1"><buAutoNum type="romanUcPeriod" startAt="14"/></pPr>' + run("part")
    assert blocks(shape(outer, inner, inner, outer, roman)) == [
        "3. Step\n  (a) part\n  (b) part\n4. Step\n  XIV. part"
    ]


def test_struck_and_raised_runs_fields_and_symbols_show():
    struck = 'strike="sngStrike"'
    assert blocks(
        shape(
            run("9", struck) + run("0", struck) + run("30 days", 'strike="noStrike"'),
            run("$250") + run("3", 'baseline="30000"') + "<br/>" + run("2", 'baseline="-25%"'),
            run("Slide ") + '<fld type="slidenum"><t>‹#›</t></fld>',
            '<r><rPr><sym typeface="Wingdings"/></rPr><t>\uf0fc für</t></r>',
        )
    ) == ["~~90~~30 days\n$250³\n₂\nSlide 1\n✓ für"]


def test_a_table_keeps_its_columns():
    def cell(text, span=""):
        return f"<tc {span}><txBody><p>{run(text)}</p></txBody></tc>"

    first = cell("Plan") + cell("Cost") + cell("covered", 'hMerge="1"')
    second = cell("", 'vMerge="1"') + cell("") + cell("9")
    assert blocks(graphic(f"<tbl><tr>{first}</tr><tr>{second}</tr></tbl>")) == [
        "| Plan | Cost |  |\n| --- | --- | --- |\n| Plan |  | 9 |"
    ]


def test_a_chart_gives_its_values_as_displayed():
    def series(name, index):
        return (
            f"<ser><tx><v>{name}</v></tx><cat><strRef>"
            '<pt idx="0"><v>Q1</v></pt><pt idx="1"><v>Q2</v></pt></strRef></cat><val><numRef>'
            f'<formatCode>0.0%</formatCode><pt idx="{index}"><v>0.125</v></pt></numRef></val></ser>'
        )

    title = f"<title><tx><rich><p>{run('Churn')}</p></rich></tx></title>"
    plot = f"<plotArea><barChart>{series('EU', 1)}{series('US', 0)}</barChart></plotArea>"
    chart = f"<chartSpace><chart>{title}{plot}</chart></chartSpace>"
    assert blocks(graphic('<chart r:id="chart"/>'), chart=chart) == [
        "[chart: Churn]\n|  | EU | US |\n| --- | --- | --- |\n| Q1 |  | 12.5% |\n| Q2 | 12.5% |  |"
    ]


def test_smartart_is_an_outline():
    points = "".join(f'<pt modelId="{n}"><t><p>{run(n)}</p></t></pt>' for n in "CBA")
    links = (
        '<cxn srcId="0" destId="B" srcOrd="1"/><cxn srcId="0" destId="A" srcOrd="0"/>'
        '<cxn srcId="A" destId="C"/><cxn type="presOf" srcId="0" destId="C"/>'
    )
    model = f'<dataModel><ptLst><pt modelId="0" type="doc"/>{points}</ptLst>{links}</dataModel>'
    assert blocks(graphic('<relIds r:dm="diagramData"/>'), diagramData=model) == [
        "[diagram]\n- A\n  - C\n- B"
    ]


def test_notes_and_comments_follow_the_slide():
    notes = shape("Do not promise", role='type="body"') + shape("1", role='type="sldNum"')
    assert blocks(
        shape("March"),
        notesSlide=f"<notes>{notes}</notes>",
        comments="<cmLst><cm><text>Says who?</text></cm></cmLst>",
    ) == ["March", "[speaker notes]\nDo not promise", "[comment: Says who?]"]


def test_what_is_not_read_is_named_by_slide():
    equation = shape(run("Let ") + "<m><oMath/></m>")
    assert read(
        pptx(
            shape("One") + "<pic/>",
            "<pic/>" + shape("old", at=(120, 0, 9, 9)),
            HIDDEN + shape("old"),
            shape("old").replace("<cNvPr/>", '<cNvPr hidden="1"/>') + graphic("<oleObj/>"),
            f"<AlternateContent><Choice>{equation}</Choice><Fallback><pic/></Fallback>"
            '</AlternateContent><cxnSp><spPr><ln><tailEnd type="arrow"/></ln></spPr></cxnSp>',
        )
    ) == (
        "[slide 1]\nOne\n\n[slide 5]\nLet [equation]",
        (
            "Images on slides 1-2 were not read.",
            "Left out what is hidden or lies beside the slide on slides 2, 4.",
            "Left out hidden slide 3.",
            "Charts, diagrams or embedded objects on slide 4 were not read.",
            "Arrows between the shapes on slide 5 were not read.",
            "Equations on slide 5 were not read.",
        ),
    )


def test_a_deck_of_images_is_refused_with_advice():
    with pytest.raises(Unreadable, match=r"no text.*OCR"):
        read(pptx("<pic/>"))
