"""`speech.evaluate`."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from speech.audio.downmix import open_either
from speech.audio.recording import label_of
from speech.audio.resampling import resample
from speech.errors import AudioError, OptionError, choose
from speech.evaluation.distortion import WIDEST_DB, Ratios, bss_eval, si_sdr
from speech.evaluation.pairing import Case, Track, cases_of
from speech.evaluation.perception import RATE, Undefined, from_extra, mos_lqo, raw_pesq, stoi
from speech.evaluation.recognition import GRAMMARS, word_errors
from speech.evaluation.report import Evaluation, Score
from speech.evaluation.transcripts import Transcripts
from speech.outputs import PathLike
from speech.workers import anchored, check_jobs, spread

METRICS = {
    "sdr": ("sdr",),
    "sir": ("sir",),
    "sar": ("sar",),
    "si-sdr": ("si_sdr",),
    "pesq": ("pesq_raw", "pesq_mos_lqo"),
    "stoi": ("stoi",),
    "wer": ("wer",),
}
SLACK_SECONDS = 0.25  # by which an estimate's length may be off, as a codec's padding makes it
REFERENCE_SLACK_SECONDS = 0.005  # any more, and they are separate utterances
PACKAGES = {"pesq": ("pesq",), "stoi": ("pystoi",), "wer": ("pocketsphinx", "jiwer")}


def evaluate(
    references: Any,
    estimates: Any,
    *,
    sample_rate: int | None = None,
    metrics: str | Iterable[str] | None = None,
    transcripts: Sequence[str | None] | Mapping[str, str] | PathLike | None = None,
    grammar: str = "auto",
    permute: bool = False,
    n_jobs: int = -1,
    progress: bool = False,
) -> Evaluation:
    """Score separated audio against the clean talkers.

    references, estimates: each is a (talkers, samples) array with `sample_rate`, a list of files or arrays, a folder
        with a file for each talker, a folder of such folders, or a list with a folder for each talker.
    metrics: some of "sdr", "sir", "sar", "si-sdr", "pesq", "stoi" and "wer". By default all, with WER only if there
        are transcripts.
    transcripts: the words of each reference in order, or by its file's name, or a TSV file of names and words. By
        default they are looked for beside the references.
    grammar: what the recogniser expects: "grid", "english", or "auto" for whichever suits the transcript.
    permute: pair each mixture's estimates with its references by SIR, whatever their names or order.
    n_jobs: the number of workers; -1 is one a core.
    """
    choose("grammar", grammar, GRAMMARS)
    check_jobs(n_jobs)
    columns = _columns(metrics)
    cases = cases_of(references, estimates)
    texts = _texts(cases, transcripts if "wer" in columns else {})
    if metrics is None and transcripts is None and all(text is None for own in texts for text in own):
        columns.remove("wer")
    tasks = [(_sent(case, permute), own, sample_rate, columns, grammar) for case, own in zip(cases, texts, strict=True)]
    return Evaluation(tuple(score for own in spread(_scores, tasks, n_jobs, "Scoring", progress) for score in own))


def _sent(case: Case, permute: bool) -> Case:
    references, estimates = ([Track(own.name, anchored(own.audio)) for own in side] for side in case[1:3])
    return Case(case.name, references, estimates, case.in_order and not permute)


def _columns(metrics: Any) -> list[str]:
    listed = isinstance(metrics, Iterable) and not isinstance(metrics, str)
    asked = list(METRICS) if metrics is None else list(metrics) or [""] if listed else [metrics]
    columns = list(dict.fromkeys(column for name in asked for column in choose("metric", name, METRICS)))
    for name in () if metrics is None else asked:
        try:
            for package in PACKAGES.get(name, ()):
                from_extra(package)
        except Undefined as reason:
            raise OptionError(f"cannot measure {name}: {reason}") from None
    return columns


def _texts(cases: list[Case], transcripts: Any) -> list[list[str | None]]:
    if transcripts is None or isinstance(transcripts, str | os.PathLike | Mapping):
        found = Transcripts(transcripts)
        return [
            [found.of(Path(own.audio)) if isinstance(own.audio, str | os.PathLike) else None for own in case.references]
            for case in cases
        ]
    count = sum(len(case.references) for case in cases)
    listed = list(transcripts) if isinstance(transcripts, Iterable) else []
    if len(listed) != count or not all(isinstance(text, str | None) for text in listed):
        raise OptionError(f"transcripts must be a file, a dict, or a list with a text for each of {count} references")
    return [[listed.pop(0) for _ in case.references] for case in cases]


def _scores(
    case: Case, texts: list[str | None], sample_rate: int | None, columns: list[str], grammar: str
) -> list[Score]:
    truths = [open_either(own.audio, sample_rate) for own in case.references]
    rate, length = truths[0].sample_rate, max(len(own.samples) for own in truths)
    if any(own.sample_rate != rate or length - len(own.samples) > REFERENCE_SLACK_SECONDS * rate for own in truths):
        if not case.in_order:
            raise AudioError(
                f"the references of {case.name or 'the mixture'} differ in length or rate, so they are not of one "
                "mixture; give each estimate its reference's name"
            )
        alone = zip(case.references, case.estimates, texts, strict=True)
        return [
            _scores(Case(case.name, [a], [b], True), [text], sample_rate, columns, grammar)[0] for a, b, text in alone
        ]
    clean = np.array([np.pad(own.samples, (0, length - len(own.samples))) for own in truths], np.float64)
    heard = np.array([_aligned(own, sample_rate, rate, length) for own in case.estimates], np.float64)
    sounding, audible = np.ptp(clean, axis=1) > 0, np.ptp(heard, axis=1) > 0

    @cache
    def ratios() -> Ratios:
        whole = np.full((3, len(clean), len(heard)), np.nan)
        if sounding.any() and audible.any():
            whole[np.ix_(range(3), sounding, audible)] = bss_eval(clean[sounding], heard[audible])
        return Ratios(*whole)

    def measured(k: int, n: int, column: str) -> Any:
        if column == "wer":
            if (text := texts[k]) is None:
                raise Undefined("there is no transcript")
            return word_errors(text, _at_rate(heard[n], rate), grammar)
        if not (sounding[k] and audible[n]):
            raise Undefined(f"the {'estimate' if sounding[k] else 'reference'} is silent")
        if column in ("sir", "sar") and sounding.sum() == 1:
            raise Undefined("no other reference of the same length shows the interference")
        if column in Ratios._fields:
            return float(getattr(ratios(), column)[k, n])
        if column == "si_sdr":
            return si_sdr(clean[k], heard[n])
        if column == "pesq_mos_lqo":
            return mos_lqo(once(k, n, "pesq_raw"))
        return (stoi if column == "stoi" else raw_pesq)(_at_rate(clean[k], rate), _at_rate(heard[n], rate))

    once = cache(measured)
    order = range(len(clean)) if case.in_order else _best_order(ratios().sir if sounding.sum() > 1 else ratios().sdr)
    return [
        _score(case.name, case.references[k].name, case.estimates[n].name, columns, partial(once, k, n))
        for k, n in enumerate(order)
    ]


def _score(mixture: str, reference: str, estimate: str, columns: list[str], measure: Callable[[str], Any]) -> Score:
    values: dict[str, Any] = {}
    undefined = {}
    for column in columns:
        try:
            values[column] = measure(column)
        except Undefined as reason:
            values[column], undefined[column] = None, str(reason)
    if words := values.get("wer"):
        values["wer"] = words.errors / words.words
    return Score(mixture, reference, estimate, values, undefined, words)


def _aligned(estimate: Track, sample_rate: int | None, rate: int, length: int) -> np.ndarray:
    samples, own_rate = open_either(estimate.audio, sample_rate)
    seconds = len(samples) / own_rate
    if abs(seconds - length / rate) > SLACK_SECONDS:
        raise AudioError(
            f"{label_of(estimate.audio)} lasts {seconds:.2f} s and its reference {length / rate:.2f} s; "
            "cut them to the same part"
        )
    samples = resample(samples, own_rate, rate)[:length]
    return np.pad(samples, (0, length - len(samples)))


def _at_rate(samples: np.ndarray, rate: int) -> np.ndarray:
    return resample(samples, rate, RATE).astype(np.float64)


def _best_order(ratios: np.ndarray) -> list[int]:
    from scipy.optimize import linear_sum_assignment

    return list(linear_sum_assignment(np.nan_to_num(ratios, nan=-WIDEST_DB), maximize=True)[1])
