"""`speech.mix`: test mixtures whose talkers are known."""

import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from speech.audio.downmix import Recording, open_either
from speech.audio.files import audio_files_in, is_folder, write_wav
from speech.audio.level import centred
from speech.audio.recording import Audio, label_of
from speech.audio.resampling import resample
from speech.enrolment import default_name
from speech.errors import AudioError, OptionError, OutputError, whole_number
from speech.evaluation.transcripts import Transcripts
from speech.mono.model import MOST_TALKERS
from speech.outputs import PathLike, check_free, drafts_of, file_stems
from speech.separation import WIDEST_GAINS_DB, blind_names

LEVEL = 0.05  # the RMS of the loudest talker


@dataclass(frozen=True, eq=False, repr=False)
class Mixture:
    """`samples` is the sum of the float32 (talkers, samples) `sources`, and of any noise."""

    samples: np.ndarray
    sources: np.ndarray
    sample_rate: int
    names: tuple[str, ...]
    title: str
    transcripts: tuple[str | None, ...]

    def save(self, folder: PathLike, *, overwrite: bool = False) -> Path:
        """Write `mixtures/TITLE.wav`, whose path is returned, and each talker under `references/TITLE/`."""
        paths = _paths(folder, self.title, self.names)
        texts = [path.with_suffix(".txt") for path in paths[1:]]
        known = {path: text for path, text in zip(texts, self.transcripts, strict=True) if text is not None}
        _check_free(paths, overwrite)
        with drafts_of([*paths, *known], overwrite) as drafts:
            for draft, samples in zip(drafts, [self.samples, *self.sources], strict=False):
                write_wav(draft, samples, self.sample_rate)
            for draft, text in zip(drafts[len(paths) :], known.values(), strict=True):
                draft.write_text(f"{text.strip()}\n", "utf-8")
        for stale in set(texts) - set(known):  # it would pass for the words of the new audio
            stale.unlink(missing_ok=True)
        return paths[0]

    def __repr__(self) -> str:
        seconds = len(self.samples) / self.sample_rate
        return f"<Mixture of {' and '.join(map(repr, self.names))}: {seconds:.1f} s at {self.sample_rate} Hz>"


def _paths(folder: PathLike, title: str, names: Sequence[str]) -> list[Path]:
    (stem,) = file_stems([title])
    return [
        Path(folder, "mixtures", f"{stem}.wav"),
        *(Path(folder, "references", stem, f"{own}.wav") for own in file_stems(names)),
    ]


def _check_free(paths: list[Path], overwrite: bool) -> None:
    check_free([*paths, *(path.with_suffix(".txt") for path in paths[1:])], overwrite)
    if strays := set(paths[1].parent.glob("*.wav")) - set(paths):
        raise OutputError(f"{min(strays)} would pass for a talker of the new mixture; remove it, or write elsewhere")


def mix(
    audio: Sequence[Audio],
    *,
    sample_rate: int | None = None,
    names: Sequence[str] | None = None,
    ratio: float = 0.0,
    cut: bool = False,
    noise: Audio | None = None,
    snr: float | None = None,
) -> Mixture:
    """Add up two to eight talkers, at the highest of their rates.

    audio: a file for each talker, or an array with `sample_rate`.
    names: by default those of the files.
    ratio: the first talker's power over each other's, in dB.
    cut: end with the shortest recording, as the thesis does. By default the shorter ones are followed by silence.
    noise: a recording, repeated if need be, to add at `snr` dB (10 by default) below the loudest talker.
    """
    names = _names(audio, names)
    if noise is None and snr is not None:
        raise OptionError("snr needs a noise; give one, or leave it out")
    ratio, snr = _decibels("ratio", ratio), _decibels("snr", 10 if snr is None else snr)
    recordings = [open_either(own, sample_rate) for own in audio]
    rate = max(own.sample_rate for own in recordings)
    signals = [_at_rate(own, rate) for own in recordings]
    length = (min if cut else max)(map(len, signals))
    levels_db = [min(ratio, 0), *[min(-ratio, 0)] * (len(signals) - 1)]
    sources = np.zeros((len(signals), length), np.float32)
    for row, own, signal, db in zip(sources, audio, signals, levels_db, strict=True):
        row[: len(signal)] = _levelled(signal[:length], db, own)
    samples = sources.sum(axis=0)
    if noise is not None:
        samples += _levelled(np.resize(_at_rate(open_either(noise, sample_rate), rate), length), -snr, noise)
    texts = tuple(_words(own) if len(signal) <= length else None for own, signal in zip(audio, signals, strict=True))
    return Mixture(samples, sources, rate, names, _title(audio), texts)


def mix_folders(
    folders: Sequence[Path],
    output: PathLike,
    count: int | None,
    names: Sequence[str] | None,
    overwrite: bool,
    **options: Any,
) -> Iterator[Path]:
    """Mix and save the folders' first files, then their second, and so on. `options` are those of `mix`."""
    names = _names(folders, names)
    if not all(map(is_folder, folders)):
        raise OptionError("give a file for each talker, or a folder for each; not some of both")
    files = [audio_files_in(folder) for folder in folders]
    count = min(map(len, files)) if count is None else whole_number("count", count, 1, len(files[0]) * len(files[1]))
    chosen = {f"{number + 1:04d}-{_title(own)}": own for number, own in enumerate(pairings(files, count))}
    for title in chosen:
        _check_free(_paths(output, title, names), overwrite)
    for title, own in chosen.items():
        yield replace(mix(own, names=names, **options), title=title).save(output, overwrite=overwrite)


def pairings(files: Sequence[Sequence[Path]], count: int) -> list[list[Path]]:
    """Each time the first list starts again, the others start one file further on, so that no pair returns."""
    laps = (divmod(number, len(files[0])) for number in range(count))
    return [[own[(place + lap * (k > 0)) % len(own)] for k, own in enumerate(files)] for lap, place in laps]


def _names(audio: Sequence[Audio], names: Sequence[str] | None) -> tuple[str, ...]:
    if not isinstance(audio, list | tuple | np.ndarray) or not 2 <= len(audio) <= MOST_TALKERS:
        raise OptionError(f"audio must be a list with a recording for each of 2 to {MOST_TALKERS} talkers")
    if names is None:
        return _distinct_names(audio)
    listed = isinstance(names, list | tuple) and len(names) == len(audio)
    if not listed or not all(isinstance(own, str) and own.strip() for own in names):
        raise OptionError(f"names must be a list with a name for each of the {len(audio)} talkers, got {names!r}")
    return tuple(names)


def _distinct_names(audio: Sequence[Audio]) -> tuple[str, ...]:
    """Those of the files or folders; or, as with ann/test and bob/test, of the nearest folders that differ."""
    paths = [Path(own).absolute() for own in audio if isinstance(own, str | os.PathLike)]
    if len(paths) < len(audio):
        return blind_names(len(audio))
    own = tuple(default_name([path]) for path in paths)
    above = zip(*([parent.name for parent in path.parents] for path in paths), strict=False)
    return next((names for names in (own, *above) if len(set(filter(None, names))) == len(names)), own)


def _words(audio: Audio) -> str | None:
    try:
        return Transcripts().of(Path(audio)) if isinstance(audio, str | os.PathLike) else None
    except OptionError as error:
        warnings.warn(f"a transcript is left out: {error}", stacklevel=4)
        return None


def _title(audio: Sequence[Audio]) -> str:
    return "+".join(Path(own).stem for own in audio if isinstance(own, str | os.PathLike)) or "mixture"


def _decibels(option: str, value: float) -> float:
    if not isinstance(value, Real) or not abs(value) <= WIDEST_GAINS_DB:
        raise OptionError(f"{option} must be a number of dB within {WIDEST_GAINS_DB} of 0, got {value!r}")
    return float(value)


def _at_rate(recording: Recording, rate: int) -> np.ndarray:
    samples, own_rate = recording
    return resample(samples, own_rate, rate)[: max(round(len(samples) * rate / own_rate), 1)]


def _levelled(samples: np.ndarray, db: float, audio: Audio) -> np.ndarray:
    if not np.ptp(samples):
        raise AudioError(f"{label_of(audio)} is silent in the part that is mixed; give a recording with sound in it")
    samples = centred(samples)
    return samples * np.float32(LEVEL * 10 ** (db / 20) / samples.std(dtype=np.float64))
