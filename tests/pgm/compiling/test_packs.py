import numpy as np
import pytest
from numpy.typing import NDArray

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
