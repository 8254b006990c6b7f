"""A search along a line for a step that meets the strong Wolfe conditions (Nocedal and Wright, 2006, section 3.5)."""

import math
from collections.abc import Callable
from typing import NamedTuple

from pgm.learning.parameters import Vector

DESCENT = 1e-4  # a step must lower the objective by this share of what the first slope promises,
FLATTENING = 0.9  # and leave at most this share of that slope
MOST_TRIALS = 20


class Point(NamedTuple):
    vector: Vector
    value: float
    gradient: Vector


class Found(NamedTuple):
    point: Point
    """If the search failed, the lowest that it met, which can be its origin."""
    succeeded: bool
    promised: float
    """The fall that the slopes at the two ends of the first step led it to expect."""


class _Trial(NamedTuple):
    step: float
    point: Point
    slope: float


def search(evaluate: Callable[[Vector], Point], origin: Point, direction: Vector, rounding: float) -> Found:
    """Try the whole step first. Give up once the steps still in question differ by a fall of at most `rounding`."""
    fall = -float(origin.gradient @ direction)
    if not fall > 0:
        return Found(origin, False, 0.0)
    low, far, step, promised = _Trial(0.0, origin, -fall), None, 1.0, fall
    for number in range(MOST_TRIALS):
        point = evaluate(origin.vector + step * direction)
        trial = _Trial(step, point, float(point.gradient @ direction))
        if not number and trial.slope > 0:
            promised *= fall / (2 * (fall + trial.slope))  # a parabola's, since the step overshot
        if point.value > origin.value - DESCENT * step * fall or point.value >= low.point.value:
            far = trial
        elif abs(trial.slope) <= FLATTENING * fall:
            return Found(point, True, promised)
        else:
            low, far = trial, low if trial.slope * (step - low.step) > 0 else far
        if far is not None and abs(far.step - low.step) * fall <= rounding:
            break
        step = 4 * step if far is None else _between(low, far)
    return Found(low.point, False, promised)


def _between(low: _Trial, far: _Trial) -> float:
    """The minimum of the cubic with both their values and slopes, kept clear of both, or else the middle."""
    width = far.step - low.step
    first, last, rise = low.slope * width, far.slope * width, far.point.value - low.point.value
    square, cube = 3 * rise - 2 * first - last, first + last - 2 * rise
    radicand = square * square - 3 * cube * first
    divisor = square + math.sqrt(radicand) if radicand >= 0 else 0.0
    return low.step + width * (min(max(-first / divisor, 0.05), 0.9) if divisor > 0 else 0.5)
