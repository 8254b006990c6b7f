"""The two operations of a semiring on packs: of weights that are summed, or of logs that are maximised."""

from pgm.compiling.packs import Pack, higher
from pgm.compiling.parts import inlined


@inlined
def times(x: Pack, y: Pack, maximise: bool) -> Pack:
    return x + y if maximise else x * y


@inlined
def plus(x: Pack, y: Pack, maximise: bool) -> Pack:
    return higher(x, y) if maximise else x + y
