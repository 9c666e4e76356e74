"""Views for use inside kernels.

A compiled function cannot return a slice without Numba's runtime, so these are written as code generators. They do
not clamp their bounds as slices do, which makes them cheaper both to run and to compile.
"""

from typing import Any

from numba import types
from numba.extending import intrinsic
lazy from numba.np.arrayobj import populate_array  # slow to import, and needed only to compile


def _view(context: Any, builder: Any, kind: Any, array: Any, start: Any, length: Any) -> Any:
    """The code for an array that is a stretch of another's memory."""
    whole, part = context.make_array(kind)(context, builder, array), context.make_array(kind)(context, builder)
    data = builder.gep(whole.data, [start])
    populate_array(part, data=data, shape=[length], strides=[whole.itemsize], itemsize=whole.itemsize, meminfo=None)
    return part._getvalue()


@intrinsic
def stretch(context: Any, array: Any, start: Any, length: Any) -> Any:
    """`array[start : start + length]` of a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _view(context, builder, array, *args)

    return array(array, types.int64, types.int64), generate


@intrinsic
def nth(context: Any, array: Any, length: Any, number: Any) -> Any:
    """Stretch `number` of a contiguous array that is cut into stretches of `length`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _view(context, builder, array, args[0], builder.mul(args[1], args[2]), args[1])

    return array(array, types.int64, types.int64), generate


@intrinsic
def list_at(context: Any, lists: Any, row: Any) -> Any:
    """One list of a `Lists`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        offsets = context.make_array(lists[0])(context, builder, builder.extract_value(args[0], 0)).data
        places = args[1], builder.add(args[1], args[1].type(1))
        start, end = (builder.zext(builder.load(builder.gep(offsets, [place])), place.type) for place in places)
        return _view(context, builder, lists[1], builder.extract_value(args[0], 1), start, builder.sub(end, start))

    return lists[1](lists, types.int64), generate
