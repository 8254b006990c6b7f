"""The names under which compiled code is cached. They change with any source that could change the code."""

import ast
import os
import site
import sys
import sysconfig
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

LOWERING = [Path(__file__).with_name(name) for name in ("lowering.py", "vectors.py", "linking.py")]


def cache_name(function: Any, variant: str) -> str | None:
    """numba notices edits to the function's own file alone. Without a file, nothing would show that code is stale."""
    sources = _stamp(function.__module__)
    return None if sources is None else f"{function.__name__}_{variant}{sources:08x}"


def is_cached(function: Any, variant: str) -> bool:
    """Whether it is in one of numba's usual folders. Asking numba would take longer than a small problem does."""
    shared = os.environ.get("NUMBA_CACHE_DIR")
    user_wide = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "numba")  # noqa: PTH111
    places = (
        [(shared, "*/")]
        if shared
        else [(Path(function.__code__.co_filename).parent, "__pycache__/"), (user_wide, "*/")]
    )
    with suppress(OSError):
        seals = [own.stem for folder, inner in places for own in Path(folder).glob(f"{inner}{function.__name__}_*.crc")]
        return bool(seals) and cache_name(function, variant) in seals
    return False


def _stamp(module: str) -> int | None:
    """Over the module and all that it imports, directly or not, except libraries. None if it has no source file."""
    sources: dict[str, bytes] = {}
    waiting, package = [module], module.partition(".")[0]
    while waiting:
        name = waiting.pop()
        file = getattr(sys.modules.get(name), "__file__", None)
        if name in sources or not file or not file.endswith(".py"):
            continue
        # pgm counts as a library even in a clone: it gives other packages no kernels.
        if name.partition(".")[0] == package or not (name.partition(".")[0] == "pgm" or file.startswith(_libraries())):
            with suppress(OSError, SyntaxError):
                sources[name] = Path(file).read_bytes()
                waiting += _imports(sources[name], sys.modules[name].__package__)
    lowering = map(Path.read_bytes, LOWERING if package == "pgm" else ())
    return zlib.crc32(b"".join([*sorted(sources.values()), *lowering])) if module in sources else None


@cache
def _libraries() -> tuple[str, ...]:
    folders = sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), site.getusersitepackages()
    return (*folders, *(folder for folder in site.getsitepackages() if folder.endswith("-packages")))


@cache
def _imports(source: bytes, package: str | None) -> tuple[str, ...]:
    return tuple(_imported(ast.parse(source), package))


def _imported(node: ast.AST, package: str | None) -> Iterator[str]:
    """Every name that may be a module's. An import inside a function gives a kernel nothing."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            parts = alias.name.split(".")
            yield from (".".join(parts[: count + 1]) for count in range(len(parts)))
    elif isinstance(node, ast.ImportFrom):
        with suppress(ImportError):  # a relative import that a script tries, and does without
            origin = resolve_name("." * node.level + (node.module or ""), package)
            yield from (origin, *(f"{origin}.{alias.name}" for alias in node.names))
    elif not isinstance(node, ast.FunctionDef | ast.expr):
        for child in ast.iter_child_nodes(node):
            yield from _imported(child, package)
