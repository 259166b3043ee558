"""A memo as the judge gets it, without the parts that tell how it was made."""

import re
from collections.abc import Collection

_SECTION = re.compile(r"^(?=## )", re.MULTILINE)


def blinded(memo: str, hidden: Collection[str], kept: tuple[str, ...]) -> str:
    """Without the alerts above the title, and the sections whose headings are `hidden`.

    Of such a section, the lines stay that begin with one of `kept`.
    """
    _, title, body = f"\n{memo}".partition("\n# ")
    shown = []
    for section in _SECTION.split(title + body if title else memo):
        heading, *lines = section.strip().split("\n")
        if heading.removeprefix("## ") not in hidden:
            shown.append(section.strip())
        elif lines := [line for line in lines if line.startswith(kept)]:
            shown.append("\n".join((heading, "", *lines)))
    return "\n\n".join(shown)
