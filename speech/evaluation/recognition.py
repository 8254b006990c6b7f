"""Word errors, from pocketsphinx's US English model and jiwer."""

import re
import unicodedata
from typing import Any, NamedTuple

import numpy as np

from speech.evaluation.perception import RATE, Undefined, from_extra

GRID_SLOTS = [
    "bin lay place set",
    "blue green red white",
    "at by in with",
    "a b c d e f g h i j k l m n o p q r s t u v x y z",
    "zero one two three four five six seven eight nine",
    "again now please soon",
]
GRAMMARS = dict.fromkeys(("auto", "grid", "english"))
PEAK = 16_000  # of the samples that the recogniser gets
WIDE_SEARCH = {"beam": 1e-80, "pbeam": 1e-80, "wbeam": 1e-60, "bestpath": False}  # so that a sentence always ends


class WordErrors(NamedTuple):
    errors: int
    words: int
    heard: str
    grammar: str


def words_of(text: str) -> list[str]:
    """In lower case and without punctuation. GRID's digits are spelled out."""
    plain = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    digits = dict(zip("0123456789", GRID_SLOTS[4].split(), strict=True))
    return [digits.get(word, word) for word in re.findall(r"\w+(?:'\w+)*", plain)]


def is_grid_sentence(words: list[str]) -> bool:
    return len(words) == len(GRID_SLOTS) and all(w in own.split() for w, own in zip(words, GRID_SLOTS, strict=True))


def word_errors(transcript: str, samples: np.ndarray, grammar: str) -> WordErrors:
    """Samples at 16 kHz. Under "auto", a transcript that is a sentence of the GRID corpus chooses that grammar."""
    jiwer = from_extra("jiwer")
    if not (said := words_of(transcript)):
        raise Undefined("the transcript has no words")
    if grammar == "auto":
        grammar = "grid" if is_grid_sentence(said) else "english"
    heard = " ".join(words_of(_recognised(samples, grammar))) if samples.any() else ""
    counts = jiwer.process_words(" ".join(said), heard)
    return WordErrors(counts.substitutions + counts.deletions + counts.insertions, len(said), heard, grammar)


def _recognised(samples: np.ndarray, grammar: str) -> str:
    decoder = _decoder(grammar)  # a new one each time, since a decoder remembers the noise that it has heard
    scaled = samples * (PEAK / np.abs(samples).max())
    dither = np.random.default_rng(0).normal(size=len(scaled))  # the model has never met digital silence
    decoder.start_utt()
    decoder.process_raw(np.round(scaled + dither).astype(np.int16).tobytes(), full_utt=True)
    decoder.end_utt()
    return hypothesis.hypstr if (hypothesis := decoder.hyp()) else ""


def _decoder(grammar: str) -> Any:
    pocketsphinx = from_extra("pocketsphinx")
    if grammar == "english":
        return pocketsphinx.Decoder(samprate=RATE, loglevel="FATAL")
    decoder = pocketsphinx.Decoder(samprate=RATE, loglevel="FATAL", lm=None, **WIDE_SEARCH)
    sentence = " ".join(f"({' | '.join(slot.split())})" for slot in GRID_SLOTS)
    decoder.add_jsgf_string("grid", f"#JSGF V1.0; grammar grid; public <sentence> = {sentence};")
    decoder.activate_search("grid")
    return decoder
