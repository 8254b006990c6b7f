"""Gives a program's tensors their places in one arena."""

import numpy as np
from numpy.typing import NDArray

from pgm.compiling.packs import LANES
from pgm.compiling.parts import inlined
from pgm.compiling.tiers import kernel

ALIGNMENT = 16  # entries


@inlined
def _place(end: int, size: int) -> tuple[int, int]:
    """Where a tensor goes after `end`, and the new end. One long enough to vectorise starts on a cache line."""
    start = end if size < 2 * ALIGNMENT else -(-end // ALIGNMENT) * ALIGNMENT
    return start, start + size


@kernel
def lay_out(
    steps: NDArray[np.int32], sizes: NDArray[np.float64], uses: NDArray[np.int64], budget: float, keep_values: bool
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64], NDArray[np.int32], int]:
    """Cut the steps into segments of about `budget` entries, and give each tensor and adjoint a place.

    What one segment makes and a later one reads is a checkpoint, and has a place of its own. So do shared tables,
    and with `keep_values` every value. The rest shares one area, segment after segment.

    Returns the segments' bounds, the offsets of tensors and of adjoints, the segment that reads each factor's table
    (-1 if it has a place of its own and is loaded once), and the arena's size.
    """
    one, count = len(uses), len(steps)
    bounds, offsets = np.zeros(count + 2, np.int64), np.zeros(len(sizes), np.int64)
    adjoint_offsets, segment_of = np.zeros(count, np.int64), np.full(one, -1, np.int32)
    is_local, adjoint_is_local = np.zeros(len(sizes), np.bool_), np.zeros(count, np.bool_)
    own, local, most_local, segment = LANES, 0, 0, 0  # the constant 1, every root's adjoint, is at offset 0
    for index in range(count):
        if local > budget:
            segment, local = segment + 1, 0
            bounds[segment] = index
        for side in range(2):
            tensor = steps[index, side]
            size, maker = int(sizes[tensor]), tensor - one - 1
            if tensor < one and uses[tensor] == 1 and not keep_values:
                offsets[tensor], local = _place(local, size)
                is_local[tensor], segment_of[tensor] = True, segment
            elif maker >= bounds[segment]:
                adjoint_offsets[maker], local = _place(local, size)
                adjoint_is_local[maker], is_local[tensor] = True, not keep_values
                if not keep_values:
                    offsets[tensor], local = _place(local, size)
            elif maker >= 0:
                adjoint_offsets[maker], own = _place(own, size)
        most_local = max(most_local, local)
    bounds[segment + 1] = count
    for tensor in range(len(sizes)):
        if not is_local[tensor] and (tensor > one or (tensor < one and uses[tensor] > 0)):
            offsets[tensor], own = _place(own, int(sizes[tensor]))
    own = _place(own, 2 * ALIGNMENT)[0]
    for tensor in range(len(sizes)):
        offsets[tensor] += own * is_local[tensor]
    for index in range(count):
        adjoint_offsets[index] += own * adjoint_is_local[index]
    return bounds[: segment + 2].copy(), offsets, adjoint_offsets, segment_of, own + most_local
