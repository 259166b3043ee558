"""Jinja's immutable sandbox, made to pay for everything that it does.

Jinja's own sandbox keeps a template away from Python but lets it run for ever. Here only listed
filters and methods exist, and each of them, each operator and each loop draws on a `Budget`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, Undefined, nodes, pass_context
from jinja2.exceptions import SecurityError
from jinja2.parser import Parser
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from runtime.protocols.templates.budget import (
    GROWTH,
    ITEM,
    NODE,
    TemplateBudget,
    format_growth,
    length,
)
from runtime.protocols.templates.embedding import closed, shielded
from runtime.protocols.templates.filters import FILTERS

_MAX_RANGE = 100_000
_MAX_BITS = 64
_CALL = 16 * ITEM

# Jinja's filters, by how much of their input they touch: none, each item, or all of it.
_GLANCING = {"count", "d", "default", "first", "last", "length"}
_PICKING = {"items", "list", "map", "reject", "rejectattr", "reverse", "select", "selectattr"}
_ORDERING = {"batch", "dictsort", "groupby", "join", "max", "min", "sort", "sum", "unique"}
_READING = {
    "abs", "capitalize", "center", "float", "format", "indent", "int", "lower", "replace", "round",
    "string", "title", "trim", "truncate", "upper",
}  # fmt: skip
_GLANCING_TESTS = {"defined", "undefined", "none", "string", "mapping", "iterable", "sequence"}
_METHODS = {
    "capitalize", "casefold", "center", "count", "endswith", "find", "get", "index", "isdigit",
    "items", "join", "keys", "ljust", "lower", "lstrip", "partition", "removeprefix",
    "removesuffix", "replace", "rjust", "rstrip", "split", "splitlines", "startswith", "strip",
    "title", "upper", "values", "zfill",
}  # fmt: skip
_REFUSED = (nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport, nodes.Block)

_budget: ContextVar[TemplateBudget] = ContextVar("budget")


class _Namespace(Namespace):
    def __repr__(self) -> str:
        # Its contents change after they are paid for, so they are never printed as a whole.
        return "<namespace>"


def _small(value: Any) -> Any:
    if isinstance(value, int) and value.bit_length() > _MAX_BITS:
        raise SecurityError(f"a number is larger than {_MAX_BITS} bits")
    return value


def _range(*bounds: int) -> range:
    numbers = range(*map(_small, bounds))
    if numbers[_MAX_RANGE:]:
        raise SecurityError(f"a range has more than {_MAX_RANGE:,} numbers")
    return numbers


def _metered(name: str, function: Callable[..., Any], *, glancing: bool) -> Callable[..., Any]:
    """Wrap a filter or test. Taking the context also keeps Jinja from running it early."""
    passed = getattr(getattr(function, "jinja_pass_arg", None), "name", None)

    @pass_context
    def metered(context: Context, value: Any, /, *args: Any, **named: Any) -> Any:
        budget = _budget.get()
        budget.spend(ITEM)
        if isinstance(value, LoopContext):
            raise SecurityError("`loop` cannot be filtered or tested")
        if not glancing:
            if name in _PICKING or name in _ORDERING or name == "tally":
                budget.spend(length(value) * ITEM)
            if name not in _PICKING and name != "tally":
                budget.read(value)
            if args or named:
                budget.read((*args, *named.values()))
            if name in GROWTH:
                budget.spend(GROWTH[name](value, *args, **named))
        first = {"context": context, "eval_context": context.eval_ctx, "environment": _SANDBOX}
        result = function(*([first[passed]] if passed else []), value, *args, **named)
        if name == "tally":
            budget.read(result)
        if isinstance(result, Iterator) and not glancing:
            result = list(result)
        if name == "map":
            # It may put one large default in every place.
            budget.read(result if "default" in named else None)
        return _small(result) if name == "int" else result

    return metered


@pass_context
def _read(_: Context, value: object) -> object:
    _budget.get().read(value)
    return value


@pass_context
def _repeat(_: Context, items: Iterable[object], cost: int) -> list[object]:
    _budget.get().spend(length(items) * cost)
    return list(items)


@pass_context
def _close(_: Context, value: object, starts_line: bool, ends_line: bool) -> object:
    if not isinstance(value, str):
        return value
    return closed(value, starts_line=starts_line, ends_line=ends_line)


@pass_context
def _print(_: Context, value: object) -> object:
    if callable(value) and not isinstance(value, Undefined):
        raise SecurityError("a function cannot be printed; call it with ()")
    _budget.get().read(value)
    return value


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["+", "-", "*", "**", "%", "//"])

    def __init__(self) -> None:
        super().__init__(
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            optimized=False,
            finalize=_print,
        )
        kept = _GLANCING | _PICKING | _ORDERING | _READING
        filters: dict[str, Any] = {name: self.filters[name] for name in kept} | FILTERS
        tests: dict[str, Any] = self.tests
        self.filters = {n: _metered(n, f, glancing=n in _GLANCING) for n, f in filters.items()}
        self.tests = {n: _metered(n, t, glancing=n in _GLANCING_TESTS) for n, t in tests.items()}
        # No template can spell these names.
        self.filters |= {"<read>": _read, "<repeat>": _repeat, "<close>": _close}
        self.globals = {"range": _range, "dict": dict, "namespace": _Namespace}

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        if isinstance(obj, str | bytes | int | float | list | tuple | dict | set | type):
            return attr in _METHODS or (not callable(value) and not attr.startswith("_"))
        return super().is_safe_attribute(obj, attr, value)

    def wrap_str_format(self, value: Any) -> None:
        """Leave `str.format` to be refused like any other method that is not listed."""

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        _budget.get().read(argument)
        _budget.get().spend(ITEM)
        return super().getitem(obj, argument)

    def call(self, context: Context, function: Any, /, *args: Any, **named: Any) -> Any:
        budget = _budget.get()
        given = {k: v for k, v in named.items() if k not in ("_loop_vars", "_block_vars")}
        budget.spend(_CALL)
        budget.read((*args, *given.values()))
        owner = getattr(function, "__self__", None)
        if isinstance(owner, str | list | tuple | range):
            budget.read(owner)
        if isinstance(owner, str) and function.__name__ in GROWTH:
            subjects = (*args, owner) if function.__name__ == "join" else (owner, *args)
            budget.spend(GROWTH[function.__name__](*subjects, **given))
        return super().call(context, function, *args, **named)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        budget = _budget.get()
        sizes = budget.read(left), budget.read(right)
        if operator == "*":
            for size, items, times in (sizes[0], left, right), (sizes[1], right, left):
                if isinstance(times, int) and length(items):
                    budget.spend(size * times)
        elif operator == "**" and isinstance(right, int) and right > _MAX_BITS:
            raise SecurityError(f"an exponent is larger than {_MAX_BITS}")
        elif operator == "%" and isinstance(left, str):
            budget.spend(format_growth(left, right))
        return _small(super().call_binop(context, operator, left, right))


_SANDBOX = _Sandbox()


class _Meter(NodeTransformer):
    """Add payments to the syntax that Jinja runs without asking the sandbox."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        super().generic_visit(node)
        match node:
            case nodes.For(iter=nodes.Expr() as items):
                node.iter = _through("<repeat>", items, nodes.Const(_cost(node)))
            case nodes.Macro() | nodes.CallBlock():
                once = _through("<repeat>", nodes.Const("1"), nodes.Const(_cost(node)))
                node.body.insert(
                    0, nodes.ExprStmt(once.set_lineno(node.lineno), lineno=node.lineno)
                )
            case nodes.Concat():
                node.nodes = [_paid(part) for part in node.nodes]
            case nodes.Compare() | nodes.Operand():
                node.expr = _paid(node.expr)
            case nodes.Getitem(arg=nodes.Slice()) | nodes.List() | nodes.Tuple(ctx="load"):
                return _paid(node)
            case nodes.Pair():
                node.key, node.value = _paid(node.key), _paid(node.value)
            case nodes.Call() | nodes.Filter() | nodes.Test() if node.dyn_args:
                node.dyn_args = _through("<repeat>", node.dyn_args, nodes.Const(ITEM))
        return node


def _set_values_apart(tree: nodes.Template) -> None:
    """Shield the template's own Markdown, and close what each printed value leaves open."""
    for output in tree.find_all(nodes.Output):
        texts = ["\n", *(getattr(part, "data", "") for part in output.nodes), "\n"]
        for index, part in enumerate(output.nodes):
            if isinstance(part, nodes.TemplateData):
                part.data = shielded(part.data)
            else:
                edges = texts[index].rstrip(" ").endswith("\n"), texts[index + 2].startswith("\n")
                output.nodes[index] = _through("<close>", part, *map(nodes.Const, edges))


def _through(name: str, value: nodes.Expr, *args: nodes.Expr) -> nodes.Expr:
    return nodes.Filter(value, name, list(args), [], None, None, lineno=value.lineno)


def _paid(value: nodes.Expr) -> nodes.Expr:
    return value if isinstance(value, nodes.Const) else _through("<read>", value)


def _cost(block: nodes.Node) -> int:
    """The cost of running a block once, apart from what its operations pay themselves."""
    cost = NODE
    for node in block.find_all(nodes.Node):
        literal = getattr(node, "data", None) or getattr(node, "value", None)
        cost += NODE + (len(literal) if isinstance(literal, str) else 0)
    return cost


def _check(node: nodes.Node, bound: set[str], free: set[str]) -> None:
    """Refuse what the sandbox lacks, and add to `free` each name read before it is set.

    An attribute of such a name is added as `name.attribute`, and a tallied field as `.field`.
    """
    children = list(node.iter_child_nodes())
    match node:
        case nodes.Getattr(node=nodes.Name(name=name)) if name not in bound:
            free.add(f"{name}.{node.attr}")
        case nodes.Filter(name="tally", args=[nodes.Const(value=str(field))]):
            free.add(f".{field}")
        case nodes.Name(ctx="load") | nodes.NSRef():
            free |= {node.name} - bound
        case nodes.Name():
            bound.add(node.name)
        case nodes.Filter() if node.name not in _SANDBOX.filters:
            raise _unknown("filter", node, _SANDBOX.filters)
        case nodes.Test() if node.name not in _SANDBOX.tests:
            raise _unknown("test", node, _SANDBOX.tests)
        case nodes.For(recursive=True):
            raise TemplateSyntaxError("a loop cannot be recursive", node.lineno)
        case nodes.For():
            for outer in (node.iter, *node.else_):
                _check(outer, set(bound), free)
            children = [node.target, *filter(None, [node.test]), *node.body]
            bound = bound | {"loop"}
        case nodes.Assign() | nodes.AssignBlock():
            children = [*children[1:], node.target]
        case nodes.Macro() | nodes.CallBlock():
            bound |= {node.name} if isinstance(node, nodes.Macro) else set()
            bound = bound | {"caller", "varargs", "kwargs"}
        case nodes.With():
            children, bound = [*node.values, *node.targets, *node.body], set(bound)
        case nodes.EvalContextModifier():
            raise TemplateSyntaxError("templates write Markdown, not escaped HTML", node.lineno)
        case _ if isinstance(node, _REFUSED):
            raise TemplateSyntaxError("a template cannot use other templates", node.lineno)
    for child in children:
        _check(child, bound, free)


def _unknown(kind: str, node: nodes.Filter | nodes.Test, known: Iterable[str]) -> Exception:
    near = get_close_matches(node.name, [name for name in known if name.isidentifier()], 1)
    advice = f"; did you mean {near[0]!r}?" if near else ""
    return TemplateSyntaxError(f"there is no {kind} named {node.name!r}{advice}", node.lineno)


class CompiledTemplate:
    """A checked template or expression. It is compiled when it is first run."""

    def __init__(self, source: str, expression: bool, markdown: bool) -> None:
        self._expression = expression
        self._tree = _parse_expression(source) if expression else _SANDBOX.parse(source)
        free: set[str] = set()
        _check(self._tree, set(_SANDBOX.globals), free)
        self.attributes = {name for name in free if "." in name}
        self.variables = free - self.attributes
        if markdown:
            _set_values_apart(self._tree)
        _Meter().visit(self._tree)

    @cached_property
    def _template(self) -> Template:
        return _SANDBOX.from_string(self._tree.set_environment(_SANDBOX))  # type: ignore[arg-type]

    def run(self, context: Mapping[str, object]) -> Any:
        """Give a template's text, or an expression's value."""
        token = _budget.set(TemplateBudget(context))
        try:
            if not self._expression:
                return self._template.render(context)
            value = vars(self._template.make_module(dict(context)))["result"]
            return None if isinstance(value, Undefined) else value
        finally:
            _budget.reset(token)


def _parse_expression(source: str) -> nodes.Template:
    parser = Parser(_SANDBOX, source, state="variable")
    value = parser.parse_expression()
    if not parser.stream.eos:
        parser.fail(f"unexpected {parser.stream.current.value!r} after the expression")
    target = nodes.Name("result", "store", lineno=1)
    return nodes.Template([nodes.Assign(target, _paid(value), lineno=1)], lineno=1)
