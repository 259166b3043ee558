"""A cell's value as Excel displays it."""

import re
from functools import lru_cache

from xlfmt import format_value  # type: ignore[import-untyped]

# A file names these by number alone. Dates that follow the viewer's region are written year first.
BUILT_IN = {
    1: "0",
    2: "0.00",
    3: "#,##0",
    4: "#,##0.00",
    **dict.fromkeys((5, 6, 42), "$#,##0;($#,##0)"),
    **dict.fromkeys((7, 8, 44), "$#,##0.00;($#,##0.00)"),
    9: "0%",
    10: "0.00%",
    11: "0.00E+00",
    12: "# ?/?",
    13: "# ??/??",
    **dict.fromkeys((14, *range(27, 32), 36, *range(50, 59)), "yyyy-mm-dd"),
    15: "d-mmm-yy",
    16: "d-mmm",
    17: "mmm-yy",
    18: "h:mm AM/PM",
    19: "h:mm:ss AM/PM",
    **dict.fromkeys((20, 32, 34), "h:mm"),
    **dict.fromkeys((21, 33, 35), "h:mm:ss"),
    22: "yyyy-mm-dd h:mm",
    **dict.fromkeys((37, 38, 41), "#,##0;(#,##0)"),
    **dict.fromkeys((39, 40, 43), "#,##0.00;(#,##0.00)"),
    45: "mm:ss",
    46: "[h]:mm:ss",
    47: "mm:ss.0",
    48: "##0.0E+0",
}
_DOT_IN_DATE = re.compile(r'("[^"]*"|\[[^\]]*\]|\\.)|(?<=[dmyh])\.', re.IGNORECASE)


@lru_cache(maxsize=4096)
def displayed(value: float | str, code: str, from_1904: bool = False) -> str:
    if code.lower() in ("", "general", "@"):
        if isinstance(value, str):
            return value
        # Excel would round a long order number to 1.23457E+11.
        if value.is_integer() and abs(value) < 1e15:
            return str(int(value))
    # xlfmt drops the dots of "dd.mm.yyyy" unless they are escaped.
    code = _DOT_IN_DATE.sub(lambda found: found[1] or r"\.", code)
    try:
        shown = str(format_value(value, code, from_1904))
    except (ArithmeticError, ValueError):  # Too large for its format.
        return str(value)
    if isinstance(value, str):
        return shown
    return str(value) if shown.startswith("###") else " ".join(shown.split())
