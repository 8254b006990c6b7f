"""Compiling a kernel with its parts.

numba copies every callee into its caller and optimises it again, level by level, which would take the executor
minutes. A `linked` function is compiled once per float type, and its callers call it by name.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, get_type_hints

from llvmlite import binding
from numba import types
from numba.extending import get_cython_function_address, register_jitable

from pgm.compiling import vectors  # noqa: F401 - it teaches numba the packs
from pgm.compiling.caching import cached_cfunc, cached_jit
from pgm.compiling.lowering import call_by_name, define
from pgm.compiling.machine import Doubles, Ints, Reals, multiply
from pgm.compiling.parts import OPTIONS


def compile_kernel(function: Callable[..., Any], variant: str, options: dict[str, Any]) -> Any:
    """The first letter of `variant` is the code of the float type that its linked parts take."""
    _prepare_callees(function, types.float32 if variant.startswith("f") else types.float64)
    return cached_jit(function, options, variant)


@cache
def _prepare_callees(function: Any, real: Any) -> None:
    for callee in _callees(function):
        _prepare_callees(callee, real)
        _introduce(callee)
        if callee.numba_options is None:
            _link(callee, _signature(callee, real))
    if multiply in map(function.__globals__.get, function.__code__.co_names):
        name = "sgemm" if real == types.float32 else "dgemm"
        binding.add_symbol(f"pgm_gemm_{real}", get_cython_function_address("scipy.linalg.cython_blas", name))


def _callees(function: Any) -> Iterator[Any]:
    return (own for own in map(function.__globals__.get, function.__code__.co_names) if hasattr(own, "numba_options"))


@cache
def _introduce(function: Any) -> None:
    def typer(*given: Any) -> Any:
        return _signature(function, types.float32 if "float32*" in str(given) else types.float64)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call_by_name(builder, _symbol(function, signature), context.get_value_type(signature.return_type), args)

    if function.numba_options is None:
        define(function, typer, emit)
    else:
        register_jitable(**OPTIONS | {"no_cfunc_wrapper": True} | function.numba_options)(function)


@cache
def _link(function: Any, signature: Any) -> Any:
    """The cache keeps the code alive."""
    compiled = cached_cfunc(function, signature, {name: OPTIONS[name] for name in ("error_model", "fastmath")})
    binding.add_symbol(_symbol(function, signature), compiled.address)
    return compiled


def _symbol(function: Any, signature: Any) -> str:
    return f"pgm_{function.__name__}_{32 if 'float32*' in str(signature) else 64}"


def _signature(function: Any, real: Any) -> Any:
    known = {Ints: types.CPointer(types.int64), Doubles: types.CPointer(types.float64), Reals: types.CPointer(real)}
    known |= {int: types.int64, float: types.float64}
    known |= {bool: types.boolean, type(None): types.void, tuple[float, float]: types.UniTuple(types.float64, 2)}

    def typed(owner: Any) -> list[Any]:
        hints = get_type_hints(owner, include_extras=True).values()
        return [known[hint] if hint in known else types.BaseTuple.from_types(typed(hint), hint) for hint in hints]

    *arguments, result = typed(function)
    return result(*arguments)
