import numpy as np
import pytest
from numpy.typing import NDArray

from pgm.compiling import packs
from pgm.compiling.machine import at
from pgm.compiling.packs import LANES, higher, if_above, pack, put, spread
from pgm.compiling.tiers import compiled, kernel


def combine(values: NDArray[np.floating], out: NDArray[np.floating]) -> None:
    x, y, z = pack(at(values, 1)), pack(at(values, 1 + LANES)), spread(values[0])
    put(at(out, 0), (x + y) * z - x / y)
    put(at(out, LANES), higher(x, y))
    put(at(out, 2 * LANES), if_above(x, z, y, z))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("work", [combine, kernel(combine)], ids=["plain", "compiled"])
def test_packs_act_as_numpy_does(work, dtype):
    values, out = np.random.default_rng(0).normal(size=1 + 2 * LANES).astype(dtype), np.empty((3, LANES), dtype)
    with compiled():
        work(values, out)
    z, (x, y) = values[0], values[1:].reshape(2, LANES)
    np.testing.assert_allclose(out, [(x + y) * z - x / y, np.maximum(x, y), np.where(x > z, y, z)], rtol=1e-5)


def pick(values: NDArray[np.floating], offsets: NDArray[np.int64], out: NDArray[np.floating]) -> None:
    x, start = packs.gathered(at(values, 1), at(offsets, 0)), at(values, 2)
    put(at(out, 0), packs.from_lane(3, x, packs.lower(x, pack(start))))
    for stride in range(3):
        put(at(out, LANES + 4 * stride), packs.strided(packs.half(values[0]), start, stride))
    out[-3], out[-2], out[-1] = packs.lowest(x), packs.highest(x), packs.summed(x)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("work", [pick, kernel(pick)], ids=["plain", "compiled"])
def test_packs_are_gathered_and_reduced(work, dtype):
    rng, out = np.random.default_rng(0), np.empty(23, dtype)
    values, offsets = rng.normal(size=20).astype(dtype), rng.integers(19, size=LANES)
    with compiled():
        work(values, offsets, out)
    x, halves = values[1 + offsets], [values[2 + stride * np.arange(4)] for stride in range(3)]
    expected = np.concatenate([np.minimum(x[:3], values[2:5]), x[3:], *halves, [x.min(), x.max(), x.sum()]])
    np.testing.assert_allclose(out, expected, rtol=1e-5)
