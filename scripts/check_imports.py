"""Part of `make lint`: no modules import each other in a circle, or use a library's private names.

Imports inside functions count. Those under `if TYPE_CHECKING` never run, and do not.
"""

import ast
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import grimp

FOLDERS = ("runtime", "agents", "protocols")
# The template sandbox rests on Jinja's internals.
MAY_USE_PRIVATE_NAMES = ("protocols/templates/sandbox.py",)
# The standard library documents these, in `os` and on named tuples.
PUBLIC = {"_exit", "_asdict", "_fields", "_replace"}


def circles(*packages: str) -> Iterator[str]:
    graph = grimp.build_graph(*packages, exclude_type_checking_imports=True, cache_dir=None)
    importers = {name: graph.find_modules_that_directly_import(name) for name in graph.modules}
    try:
        TopologicalSorter(importers).prepare()
    except CycleError as error:
        yield f"These import each other in a circle: {' -> '.join(error.args[1])}"


def private_uses(folder: Path) -> Iterator[str]:
    """A private name is taken for a library's when no file in the same folder defines it."""
    files = {path: list(ast.walk(ast.parse(path.read_bytes()))) for path in folder.glob("*.py")}
    own = {_defined(node) for nodes in files.values() for node in nodes}
    own |= {path.stem for path in files} | PUBLIC
    for path, nodes in files.items():
        if path.as_posix() in MAY_USE_PRIVATE_NAMES:
            continue
        for node in nodes:
            for name in _used(node):
                if name.startswith("_") and not name.endswith("__") and name not in own:
                    yield f"{path}:{getattr(node, 'lineno', 1)}: {name} is private to its owner."


def _defined(node: ast.AST) -> str | None:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return node.name
        case ast.Name(id=name, ctx=ast.Store()):
            return name
        case ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store()):
            return name
    return None


def _used(node: ast.AST) -> list[str]:
    match node:
        case ast.Attribute(attr=name):
            return [name]
        case ast.alias(name=path) | ast.ImportFrom(module=str(path)):
            return path.split(".")
        case ast.Call(
            func=ast.Name(id="getattr" | "setattr"), args=[_, ast.Constant(value=str(name)), *_]
        ):
            return [name]
    return []


def main() -> int:
    faults = list(circles("runtime", "runtime.agents", "runtime.protocols"))
    for folder in sorted({path.parent for top in FOLDERS for path in Path(top).rglob("*.py")}):
        faults += private_uses(folder)
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
