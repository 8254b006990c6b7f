"""The experiments of Yeung's thesis, with our baselines. Needs the `eval` extra, and `torch` for "neural".

    python benchmarks/thesis DATA WORK

DATA holds the four talkers of docs/results.md, or the GRID corpus's audio in folders s1, s2 and so on. Models and
scores are kept in WORK, so the same command goes on after an interruption. Use a new WORK after a change to
the code or the data. The tables are printed as Markdown.
"""

import argparse
from pathlib import Path

from corpus import pairs_in
from experiments import experiments
from systems import Run, fit, score
from tables import table

from speech.support.workers import spread


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", help="the names of some experiments")
    parser.add_argument("--jobs", type=int, default=-1)
    for option, usual, meaning in [
        ("mixtures", 10, "test mixtures a pair; the thesis has 2,500"),
        ("wer-mixtures", 50, "test mixtures for WER, in pairs with a GRID talker"),
        ("training", 500, "a CRF's training mixtures; the thesis has 2,000"),
        ("passes", 1, "of ASGD; the thesis has 50 or more"),
        ("iterations", 12, "of L-BFGS"),
        ("interaction", 10_000, "the empirical interaction's largest training set; the thesis has 200,000"),
        ("most-trained-states", 128, "larger models are not trained on mixtures"),
    ]:
        parser.add_argument(f"--{option}", type=int, default=usual, help=f"{meaning} (default %(default)s)")
    parser.add_argument("--states", type=int, nargs="+", default=[16, 128, 512])
    parser.add_argument(
        "--pairs", type=int, nargs="+", choices=range(3), help="0: the men; 1: the man and the woman; 2: the women"
    )
    return parser.parse_args()


def main() -> None:
    args = arguments()
    known = experiments(args)
    if unknown := set(args.only or ()) - set(known):
        raise SystemExit(f"unknown experiment {min(unknown)!r}; choose from {', '.join(known)}")
    chosen = {name: known[name] for name in args.only or known}
    if args.pairs:
        chosen = {name: own._replace(pairs=tuple(args.pairs)) for name, own in chosen.items()}
    run, pairs = Run(args.work, args.mixtures, args.wer_mixtures), pairs_in(args.data, args.work)
    wanted = [(system, pairs[n]) for own in chosen.values() for system in own.systems.values() for n in own.pairs]
    unscored = {path: task for task in wanted if not (path := run.score_path(*task)).exists()}
    unfitted = {
        paths[0]: (system.fitting, pair)
        for system, pair in unscored.values()
        if not all(map(Path.exists, paths := run.model_paths(system.fitting, pair)))
    }
    spread(fit, [(run, *task) for task in unfitted.values()], args.jobs, "Fitting", True, unit="models")
    spread(score, [(run, *task) for task in unscored.values()], args.jobs, "Scoring", True, unit="systems")
    print("\n".join(table(name, experiment, run, pairs) for name, experiment in chosen.items()), end="")


if __name__ == "__main__":
    main()
