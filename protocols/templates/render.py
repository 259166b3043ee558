"""Templates and expressions from protocol files, which may come from a stranger.

Only a protocol's own source is ever evaluated: values in the context stay inert text.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from functools import lru_cache
from traceback import walk_tb
from typing import TYPE_CHECKING

from runtime.protocols.templates.embedding import as_text, unshielded
from runtime.values.errors import InputError

if TYPE_CHECKING:
    from runtime.protocols.templates.sandbox import CompiledTemplate

_MAX_SOURCE = 100_000


class TemplateError(InputError):
    """A template or expression is malformed, or failed when it ran.

    `at` is its key in the protocol, such as `phases.opening.prompt`.
    """

    def __init__(self, cause: str, line: int = 1, at: str = "") -> None:
        super().__init__(f"{at}: line {line}: {cause}" if at else f"line {line}: {cause}")
        self.cause = cause
        self.line = line


def render(source: str, context: Mapping[str, object], at: str = "") -> str:
    """Fill in a template. An error names `at`, its key in the protocol."""
    if _is_plain(source):
        return source
    with _explained(context, at):
        return str(_program(source, False).run(context))


def render_markdown(source: str, context: Mapping[str, object], at: str = "") -> str:
    """Fill in a Markdown file's template. Only the template itself can write HTML or an image."""
    if _is_plain(source):
        return source
    with _explained(context, at):
        return as_text(str(_program(source, False, markdown=True).run(context)))


def render_turn(source: str, context: Mapping[str, object], at: str = "") -> str:
    """Fill in a turn's or an item's text, with no field left open to swallow the next."""
    if _is_plain(source):
        return source
    with _explained(context, at):
        return unshielded(str(_program(source, False, markdown=True).run(context)))


def evaluate(expression: str, context: Mapping[str, object], at: str = "") -> object:
    """Give the value of an expression, written without braces."""
    with _explained(context, at):
        return _program(expression, True).run(context)


def variables(source: str, *, expression: bool = False) -> set[str]:
    """Check `source` without running it, and give the names that it needs from its context."""
    if not expression and _is_plain(source):
        return set()
    with _explained({}):
        return set(_program(source, expression).variables)


def attributes(source: str, *, expression: bool = False) -> list[tuple[str, str]]:
    """Each `name.attribute` that a checked `source` reads. A tallied field has an empty name."""
    if not expression and _is_plain(source):
        return []
    read = sorted(_program(source, expression).attributes)
    return [(name, attribute) for name, _, attribute in (each.partition(".") for each in read)]


def _is_plain(source: str) -> bool:
    return not any(mark in source for mark in ("{{", "{%", "{#", "\r"))


@lru_cache(maxsize=512)
def _program(source: str, expression: bool, *, markdown: bool = False) -> "CompiledTemplate":
    from runtime.protocols.templates.sandbox import CompiledTemplate

    if len(source) > _MAX_SOURCE:
        raise ValueError(f"a template may have at most {_MAX_SOURCE:,} characters")
    return CompiledTemplate(source, expression, markdown)


@contextmanager
def _explained(context: Mapping[str, object], at: str = "") -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # A template can make nearly any built-in fail, and each failure is its author's to mend.
        raise TemplateError(_cause(error, context), _line(error), at) from error


def _cause(error: Exception, context: Mapping[str, object]) -> str:
    if isinstance(error, RecursionError | SyntaxError):
        return "the template is nested too deeply, or a macro calls itself without end"
    if isinstance(error, KeyError):
        return f"there is no field named {error}"
    cause = str(getattr(error, "message", None) or error)[:300]
    if cause.endswith("' is undefined"):
        near = get_close_matches(cause.split("'")[1], list(context), 1)
        cause += f"; did you mean {near[0]!r}?" if near else ""
    return cause


def _line(error: Exception) -> int:
    from jinja2 import TemplateSyntaxError

    if isinstance(error, TemplateSyntaxError):
        return error.lineno
    line = 1
    for frame, number in walk_tb(error.__traceback__):
        if frame.f_code.co_filename == "<template>":
            template = frame.f_globals.get("__jinja_template__")
            line = template.get_corresponding_lineno(number) if template else number
    return line
