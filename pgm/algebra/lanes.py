"""Tensors that hold `LANES` problems at once: each entry is a pack, with a lane for each problem.

`scaling` gives all the lanes one peak. Levelling takes a factor out of each lane, so that their drifting apart does not
force the tensor into logs. The logs of those factors are added to a *ledger*, which has one sum for each lane.
"""

import numpy as np

from pgm.compiling.machine import Pointer, at, larger, like, limits, log, smaller, stack
from pgm.compiling.packs import LANES, Pack, higher, highest, if_above, lowest, pack, put, spread
from pgm.compiling.parts import inlined, inner

DRIFT = 8.0  # in float32; float64 has digits to spare


@inlined
def book(ledger: Pointer, shift: float) -> None:
    """Add a shift that all the lanes share."""
    if shift != 0:
        put(ledger, pack(ledger) + spread(np.float64(shift)))


@inlined
def peaks_of(values: Pointer, count: int) -> Pack:
    peaks = pack(values)
    for i in range(LANES, count, LANES):
        peaks = higher(peaks, pack(at(values, i)))
    return peaks


@inlined
def has_drifted(logs: Pointer, count: int) -> bool:
    """Whether some lane's largest log is so far from 0 that it wastes precision."""
    peaks, most = peaks_of(logs, count), DRIFT * (1 if limits(logs)[2] > 1e-10 else 16)
    return lowest(peaks) < -most or highest(peaks) > most


@inlined
def level_logs(logs: Pointer, count: int, ledger: Pointer) -> None:
    """Bring each lane's largest entry to 0."""
    peaks = peaks_of(logs, count)
    shifts = if_above(peaks, spread(like(logs, -np.inf)), peaks, spread(like(logs, 0)))
    first = pack(logs) - shifts
    put(logs, peaks)  # from where they can be read in the ledger's precision
    for lane in range(LANES):
        ledger[lane] += logs[lane]
    put(logs, first)
    for i in range(LANES, count, LANES):
        put(at(logs, i), pack(at(logs, i)) - shifts)


@inner
def level(values: Pointer, count: int, ledger: Pointer) -> None:
    """Centre each lane's nonzero entries on 1, which cannot flush any of them."""
    centres = stack(LANES, np.float64)
    for lane in range(LANES):
        low, high = np.inf, 0.0
        for i in range(lane, count, LANES):
            low, high = smaller(low, values[i] if values[i] > 0 else np.inf), larger(high, values[i])
        centres[lane] = np.sqrt(low) * np.sqrt(high) if high > 0 else 0.0
    for lane in range(LANES):
        ledger[lane] += log(centres[lane])
        centres[lane] = centres[lane] if centres[lane] > 0 else 1.0
    for i in range(0, count, LANES):
        for lane in range(LANES):
            values[i + lane] /= centres[lane]
