"""The machine code of `packs`. LLVM splits a vector that is wider than the processor's."""

import operator
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from pgm.compiling import packs
from pgm.compiling.lowering import define
from pgm.compiling.packs import LANES

INDEX = ir.IntType(32)


class PackType(types.Type):
    def __init__(self, dtype: Any, width: int = LANES) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"{width} x {dtype}")


@register_model(PackType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: PackType) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.width))


def _loaded(builder: Any, vector: Any, pointer: Any) -> Any:
    return builder.load(builder.bitcast(pointer, vector.as_pointer()), align=4)


def _joined(builder: Any, vector: Any, items: Any) -> Any:
    joined = ir.Constant(vector, ir.Undefined)
    for lane, item in enumerate(items):
        joined = builder.insert_element(joined, item, INDEX(lane))
    return joined


def _pack(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _loaded(builder, context.get_value_type(signature.return_type), args[0])


def _put(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    builder.store(args[1], builder.bitcast(args[0], args[1].type.as_pointer()), align=4)
    return context.get_dummy_value()


def _spread(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _joined(builder, context.get_value_type(signature.return_type), list(args) * signature.return_type.width)


def _gathered(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    offsets = (builder.load(builder.gep(args[1], [INDEX(lane)])) for lane in range(LANES))
    items = [builder.load(builder.gep(args[0], [own])) for own in offsets]
    return _joined(builder, context.get_value_type(signature.return_type), items)


def _strided(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    (model, pointer, stride), blocks = args, [builder.append_basic_block() for _ in range(4)]
    vector, switch, found = model.type, builder.switch(stride, blocks[2]), []
    for case, block in enumerate(blocks[:3]):
        builder.position_at_end(block)
        step = stride if case == 2 else stride.type(case)
        items = (builder.load(builder.gep(pointer, [builder.mul(step, step.type(n))])) for n in range(vector.count))
        found.append(_loaded(builder, vector, pointer) if case == 1 else _joined(builder, vector, items))
        builder.branch(blocks[3])
        if case < 2:
            switch.add_case(step, block)
    builder.position_at_end(blocks[3])
    result = builder.phi(vector)
    for value, block in zip(found, blocks, strict=False):
        result.add_incoming(value, block)
    return result


def _select(comparison: str, context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.select(builder.fcmp_ordered(comparison, args[0], args[1]), args[-2], args[-1])


def _from_lane(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    lanes = ir.VectorType(args[0].type, count := args[1].type.count)
    later = builder.icmp_signed(
        ">=", ir.Constant(lanes, list(range(count))), _joined(builder, lanes, [args[0]] * count)
    )
    return builder.select(later, *args[1:])


def _arithmetic(name: str, context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return getattr(builder, name)(*args, flags=("contract",))


def _reduce(combine: Any, context: Any, builder: Any, signature: Any, args: Any) -> Any:
    values = args[0]
    while (count := values.type.count // 2) > 0:
        masks = (ir.Constant(ir.VectorType(INDEX, count), list(range(first, first + count))) for first in (0, count))
        values = combine(context, builder, signature, [builder.shuffle_vector(values, values, own) for own in masks])
    return builder.extract_element(values, INDEX(0))


def _alike(x: Any, y: Any) -> Any:
    return x if isinstance(x, PackType) and x == y else None


define(packs.pack, lambda pointer: PackType(pointer.dtype), _pack)
define(packs.put, lambda pointer, values: types.void if values.dtype == pointer.dtype else None, _put)
define(packs.spread, lambda value: PackType(value), _spread)
define(packs.half, lambda value: PackType(value, LANES // 2), _spread)
define(packs.gathered, lambda pointer, _: PackType(pointer.dtype), _gathered)
define(packs.strided, lambda model, pointer, _: model(model, pointer, types.intp), _strided)
define(packs.higher, _alike, partial(_select, ">"))
define(packs.lower, _alike, partial(_select, "<"))
define(packs.if_above, lambda x, y, then, otherwise: _alike(x, y) and _alike(then, otherwise), partial(_select, ">"))
define(packs.from_lane, lambda _, then, otherwise: then(types.intp, then, then), _from_lane)
define(packs.highest, lambda values: values.dtype, partial(_reduce, partial(_select, ">")))
define(packs.lowest, lambda values: values.dtype, partial(_reduce, partial(_select, "<")))
define(packs.summed, lambda values: values.dtype, partial(_reduce, partial(_arithmetic, "fadd")))
for _sign, _name in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    type_callable(_sign)(lambda _: _alike)
    lower_builtin(_sign, PackType, PackType)(partial(_arithmetic, _name))
