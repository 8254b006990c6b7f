"""The machine code of `packs`. LLVM splits a vector that is wider than the processor's."""

import operator
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from pgm.compiling.lowering import define
from pgm.compiling.packs import LANES, higher, if_above, pack, put, spread


class PackType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"pack of {dtype}")


@register_model(PackType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: PackType) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), LANES))


def _address(builder: Any, pointer: Any, vector: Any) -> Any:
    return builder.bitcast(pointer, vector.as_pointer())


def _pack(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_address(builder, args[0], context.get_value_type(signature.return_type)), align=4)


def _put(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    builder.store(args[1], _address(builder, args[0], args[1].type), align=4)
    return context.get_dummy_value()


def _spread(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    blank, index = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined), ir.IntType(32)
    first = builder.insert_element(blank, args[0], index(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(index, LANES), None))


def _if_above(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", args[0], args[1]), args[-2], args[-1])


def _arithmetic(name: str, context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return getattr(builder, name)(*args, flags=("contract",))


def _alike(x: Any, y: Any) -> Any:
    return x if isinstance(x, PackType) and x == y else None


define(pack, lambda pointer: PackType(pointer.dtype), _pack)
define(put, lambda pointer, values: types.void if values == PackType(pointer.dtype) else None, _put)
define(spread, lambda value: PackType(value), _spread)
define(higher, _alike, _if_above)
define(if_above, lambda x, y, then, otherwise: _alike(x, y) and _alike(then, otherwise), _if_above)
for _sign, _name in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    type_callable(_sign)(lambda _: _alike)
    lower_builtin(_sign, PackType, PackType)(partial(_arithmetic, _name))
