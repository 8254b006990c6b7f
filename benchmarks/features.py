"""Files, structure, conversions, pictures and samples beside a peer: python features.py FOLDER [NAME ...]

FOLDER holds the bnlearn networks as NAME.bif.gz. Each cell has our time and, in brackets, how many times faster that
is than the peer in the same run, on one thread. Our writers' time includes a flush to the disk.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pyagrum
from threadpoolctl import threadpool_limits
from timing import duration, header, race, row, seconds

import pgm

Work = Callable[[], object]
COMMAND = "from pgm.cli import command; command()"
CONVERT = "import sys, pyagrum; pyagrum.saveBN(pyagrum.loadBN(sys.argv[1]), sys.argv[2])"
SAMPLES = 100_000  # or as many as make ten million states
PEER_CELLS = 200_000  # pyAgrum's time grows in step with the cases, so it draws only so many states, and is scaled up


def their_samples(theirs: pyagrum.BayesNet, count: int) -> object:
    return pyagrum.BNDatabaseGenerator(theirs).drawSamples(count)


def process(code: str, *arguments: object) -> Work:
    return partial(subprocess.run, [sys.executable, "-c", code, *map(str, arguments)], check=True, capture_output=True)


def contests(net: pgm.BayesNet, folder: Path) -> Iterator[tuple[str, str, Work, Work | None, float]]:
    """Each feature, its peer, the work of both, and the share of our work that the peer does."""
    pgm.write(net, folder / "net.bif")
    theirs = pyagrum.loadBN(str(folder / "net.bif"))
    for title, suffix in {"BIF": "bif", "XMLBIF": "bifxml", "Hugin NET": "net", "UAI": "uai", "XDSL": "xdsl"}.items():
        path, other = folder / f"net.{suffix}", str(folder / f"theirs.{suffix}")
        save = partial(pyagrum.saveBN, theirs, other, allowModificationWhenSaving=True)
        if suffix == "xdsl":  # which we do not write
            pyagrum.saveBN(theirs, str(path), allowModificationWhenSaving=True)
        else:
            yield f"Write {title}", "pyAgrum", partial(pgm.write, net, path), save, 1
        load = partial(pyagrum.loadBN, other if suffix == "uai" else str(path))  # it has an order of its own
        yield f"Read {title}", "pyAgrum", partial(pgm.read, path), load, 1

    pgm.write(net.factor_graph(), markov := folder / "markov.uai")
    yield "Read MARKOV UAI", "pyAgrum", partial(pgm.read, markov), partial(pyagrum.loadMRF, str(markov)), 1
    files = folder / "net.bif", folder / "converted.net"
    yield "`pgm convert`", "pyAgrum", process(COMMAND, "convert", *files, "--overwrite"), process(CONVERT, *files), 1
    yield "`pgm draw`", "", process(COMMAND, "draw", files[0], "-o", folder / "net.svg", "--overwrite"), None, 1

    first, *given, last = net.nodes[:: len(net.nodes) // 4]
    moral, planner, converted = pgm.moralize(net), pyagrum.JunctionTreeGenerator, pgm.to_pgmpy(net)
    yield "`moralize`", "pyAgrum", partial(pgm.moralize, net), theirs.moralGraph, 1
    yield (
        "`elimination_order`",
        "pyAgrum",
        partial(pgm.elimination_order, moral),
        lambda: planner().eliminationOrder(theirs),
        1,
    )
    yield "`eliminate`", "", partial(pgm.eliminate, moral), None, 1
    yield "`triangulate`", "", partial(pgm.triangulate, moral), None, 1
    yield (
        "From network to `junction_tree`",
        "pyAgrum",
        lambda: pgm.junction_tree(pgm.triangulate(pgm.moralize(net))),
        lambda: planner().junctionTree(theirs),
        1,
    )
    question = first, last, given
    yield (
        "`d_separated`",
        "pyAgrum",
        partial(pgm.d_separated, net, *question),
        partial(theirs.isIndependent, *question),
        1,
    )
    yield "`to_pgmpy`", "pgmpy's own copy", partial(pgm.to_pgmpy, net), converted.copy, 1
    yield "`from_pgmpy`", "pgmpy's own copy", partial(pgm.from_pgmpy, converted), converted.copy, 1
    yield "`draw` as SVG", "", lambda: pgm.draw(net).svg(), None, 1
    count = min(SAMPLES, 10_000_000 // len(net.nodes))
    few = min(count, PEER_CELLS // len(net.nodes))
    yield (
        "`sample`",
        "pyAgrum",
        partial(pgm.sample, net, count, seed=0),
        partial(their_samples, theirs, few),
        few / count,
    )


def cell(ours: Work, peer: Work | None, share: float) -> str:
    contestants = [ours, peer] if peer else [ours]
    times = race(*contestants, rounds=min(max(int(0.2 / sum(map(seconds, contestants))), 1), 15))
    return duration(times[0]) + (f" ({times[1] / share / times[0]:.2g})" if peer else "")


if __name__ == "__main__":
    names, rows = sys.argv[2:] or ["alarm", "hepar2", "munin"], dict[tuple[str, str], list[str]]()
    pyagrum.setNumberOfThreads(1)
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        pgm.sample(pgm.read(Path(sys.argv[1], f"{names[0]}.bif.gz")), 1)  # which loads the compiler
        for name in names:
            for feature, peer, *work in contests(pgm.read(Path(sys.argv[1], f"{name}.bif.gz")), Path(scratch)):
                rows.setdefault((feature, peer), []).append(cell(*work))
    header("Feature", "Peer", *names)
    for titles, cells in rows.items():
        row(*titles, *cells)
