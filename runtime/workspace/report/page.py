"""One self-contained page from a folder's ES modules and style sheets.

There is no build step: each import is replaced by the file that it names. So the sources use only
`import { name } from` and `export` before a declaration, and no two declare the same name.
"""

import base64
import hashlib
import re
from functools import cache
from html import escape
from pathlib import Path
from typing import NamedTuple

_IMPORT = re.compile(r'^(?:import \{(?:(?!\sas\s)[^}])*\} from|@import) "([^"]+)";\n', re.M)
_EXPORT = re.compile(r"^export (?=async|function|class|const|let)", re.M)
_DECLARED = re.compile(r"^(?:async )?(?:function\*?|class|const|let|var) ([\w$]+)", re.M)
_UNSUPPORTED = re.compile(r"^(?:import\b|export\b|(?:const|let|var) [\[{]).*", re.M)


class HtmlPage(NamedTuple):
    script: str
    style: str
    policy: str
    """Lets this script and this style sheet run, and nothing else load."""

    def html(self, title: str, data: str = "") -> str:
        """`data` is JSON, for the script to read from the element `#data`."""
        inert = data.replace("<", "\\u003c")
        return (
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
            f'<meta http-equiv="Content-Security-Policy" content="{self.policy}">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            '<meta name="referrer" content="no-referrer">\n'
            '<link rel="icon" href="data:,">\n'
            f"<title>{escape(title)}</title>\n<style>{self.style}</style>\n</head>\n<body>\n"
            "<noscript>This page needs JavaScript. A run's Markdown files do not.</noscript>\n"
            f'<script type="application/json" id="data">{inert}</script>\n'
            f'<script type="module">{self.script}</script>\n</body>\n</html>\n'
        )


@cache
def bundle(assets: Path, *, connect: str = "'none'") -> HtmlPage:
    """The page that `main.js` and `main.css` in `assets` make. It may fetch from `connect`."""
    script, style = (_linked(assets / name, set(), {}) for name in ("main.js", "main.css"))
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        f"img-src data:; connect-src {connect}; base-uri 'none'; form-action 'none'"
    )
    return HtmlPage(script, style, policy)


def _linked(path: Path, done: set[Path], declared: dict[str, Path]) -> str:
    """A file after all that it imports, each once. Modules thus share one scope for their names."""
    path = path.resolve()
    if path in done:
        return ""
    done.add(path)
    source = _EXPORT.sub("", path.read_text("utf-8"))
    if line := _UNSUPPORTED.search(_IMPORT.sub("", source)):
        raise ValueError(f"{path}: cannot bundle `{line[0]}`. Use each name as it is declared.")
    for name in _DECLARED.findall(source):
        if declared.setdefault(name, path) != path:
            raise ValueError(f"{declared[name]} and {path} both declare `{name}`. Rename one.")
    return _IMPORT.sub(lambda line: _linked(path.parent / line[1], done, declared), source)


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
