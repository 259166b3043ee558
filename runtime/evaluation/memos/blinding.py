"""A memo as the judge gets it, without the parts that tell how it was made."""

import re
from collections.abc import Collection

_SECTION = re.compile(r"^(?=## )", re.MULTILINE)


def blinded(memo: str, hidden: Collection[str]) -> str:
    """`hidden` holds the headings to leave out. Alerts about the run, above the title, go too."""
    _, title, body = f"\n{memo}".partition("\n# ")
    sections = _SECTION.split(title + body if title else memo)
    kept = (each for each in sections if each.partition("\n")[0][3:].strip() not in hidden)
    return "".join(kept).strip()
