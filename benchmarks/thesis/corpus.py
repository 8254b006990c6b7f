"""The talkers, and their test mixtures."""

from dataclasses import dataclass, replace
from pathlib import Path

import soundfile
import soxr

import speech
from speech.evaluation.mixing import pairings
from speech.evaluation.recognition import GRID_SLOTS, is_grid_sentence, words_of

RATE = 16_000
OUR_PAIRS = [("grid1", "bdl"), ("bdl", "slt"), ("slt", "kathleen")]
GRID_PAIRS = [("s1", "s2"), ("s17", "s18"), ("s24", "s25")]
TRAINING, TESTING = 450, 50


@dataclass(frozen=True)
class Pair:
    names: tuple[str, ...]
    training: tuple[tuple[Path, ...], ...]
    testing: tuple[tuple[Path, ...], ...]

    def mixtures(self, count: int, ratio: float) -> list[speech.Mixture]:
        """As the thesis makes them. Only the GRID corpus's sentences keep their transcripts."""
        made = [speech.mix(files, names=self.names, ratio=ratio, cut=True) for files in pairings(self.testing, count)]
        texts = [[text if is_grid_sentence(words_of(text or "")) else None for text in own.transcripts] for own in made]
        return [replace(own, transcripts=tuple(kept)) for own, kept in zip(made, texts, strict=True)]


def pairs_in(data: Path, work: Path) -> list[Pair]:
    """Two men, a man and a woman, and two women."""
    for root, pairs in ((data / "speech", OUR_PAIRS), (data, OUR_PAIRS), (data, GRID_PAIRS)):
        if all((root / name).is_dir() for pair in pairs for name in pair):
            split = _as_split if pairs is OUR_PAIRS else lambda folder: _from_grid(folder, work / "audio" / folder.name)
            return [Pair(pair, *zip(*(split(root / name) for name in pair), strict=True)) for pair in pairs]
    wanted = (", ".join(dict.fromkeys(name for pair in pairs for name in pair)) for pairs in (OUR_PAIRS, GRID_PAIRS))
    raise SystemExit(f"{data} must hold the folders {'; or, from the GRID corpus, '.join(wanted)}")


def _as_split(folder: Path) -> tuple[tuple[Path, ...], ...]:
    return tuple(tuple(sorted((folder / split).glob("*.flac"))) for split in ("train", "test"))


def _from_grid(folder: Path, copies: Path) -> tuple[tuple[Path, ...], ...]:
    """Copies at 16 kHz, with the transcripts that their names spell. Every tenth is for testing."""
    files = sorted(path for path in folder.rglob("??????.wav") if not path.name.startswith("."))
    if len(files) < TRAINING + TESTING:
        raise SystemExit(f"{folder} has {len(files)} WAV files named as GRID's are; {TRAINING + TESTING} are needed")
    copies.mkdir(parents=True, exist_ok=True)
    chosen = {copies / path.name: path for path in files[:: len(files) // (TRAINING + TESTING)][: TRAINING + TESTING]}
    if not (table := copies / "transcripts.tsv").exists():
        for copy, path in chosen.items():
            soundfile.write(copy, soxr.resample(*soundfile.read(path), RATE), RATE, "FLOAT")
        table.write_text("".join(f"{path.stem}\t{_spelled(path.stem)}\n" for path in chosen))
    testing = tuple(chosen)[:: 1 + TRAINING // TESTING]
    return tuple(path for path in chosen if path not in testing), testing


def _spelled(code: str) -> str:
    by_letter = [{word[0]: word for word in slot.split()} for slot in GRID_SLOTS]
    by_letter[4] = dict(zip("z123456789", GRID_SLOTS[4].split(), strict=True))
    return " ".join(words.get(letter, letter) for words, letter in zip(by_letter, code, strict=True))
