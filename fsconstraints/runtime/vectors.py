"""A vector instruction for kernels, which numba does not find by itself."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


@intrinsic  # type: ignore[untyped-decorator]
def add_pair(_: Any, array: Any, place: Any, first: Any, second: Any) -> Any:
    """In a kernel, `add_pair(array, place, a, b)` adds to `array[place]` and the number after it.

    The array is contiguous and holds 64-bit floats. The sums are those of two plain additions.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pair = ir.VectorType(ir.DoubleType(), 2)
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), pair.as_pointer())
        added = ir.Constant(pair, ir.Undefined)
        for lane, value in enumerate(arguments[2:]):
            added = builder.insert_element(added, value, ir.IntType(32)(lane))
        builder.store(builder.fadd(builder.load(address, align=8), added), address, align=8)

    return types.void(types.float64[::1], types.intp, types.float64, types.float64), generate
