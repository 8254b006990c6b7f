"""Training mixtures, made when they are asked for, and their labels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from speech.audio.level import active_level, unit_scale
from speech.presets import PRESETS
from speech.speakers.hmm import Parameters, likeliest_path
from speech.speakers.speaker import Speaker

LONGEST_SECONDS = 3.0
ALONE_SHARE = 0.1  # how often a talker stops partway, where the speakers have a state for that
LABEL_CANDIDATES = 32


class LabelledSpeech(NamedTuple):
    """One talker's clean utterances, and each one's state in every frame."""

    utterances: Sequence[np.ndarray]
    labels: Sequence[np.ndarray]

    @classmethod
    def decoded(cls, speaker: Speaker, utterances: Sequence[np.ndarray]) -> "LabelledSpeech":
        frames = [speaker.front_end.analyse(samples) for samples in utterances]
        model = Parameters(speaker.means, speaker.variances, speaker.prior, speaker.transitions)
        weight = PRESETS[speaker.preset].training.label_weight
        path = likeliest_path(np.concatenate(frames), model, weight, LABEL_CANDIDATES)
        return cls(utterances, np.split(path, np.cumsum([len(own) for own in frames])[:-1]))


class _Excerpt(NamedTuple):
    utterance: int
    frames: range
    amplitude: float


class Mixtures(Sequence[np.ndarray]):
    """A sequence of (T, F) mixture frames, each decided by its number and the seed. None is kept."""

    def __init__(
        self, speakers: Sequence[Speaker], speech: Sequence[LabelledSpeech], count: int, seed: Sequence[int]
    ) -> None:
        self.speakers, self._speech, self._count, self._seed = speakers, speech, count, seed
        self._front_end, self._preset = speakers[0].front_end, PRESETS[speakers[0].preset]
        self._longest = int(LONGEST_SECONDS * self._front_end.sample_rate / self._front_end.hop)
        self._ends = [np.cumsum([len(labels) for labels in own.labels]) for own in speech]
        self.features = self._front_end.features_below(min(speaker.bandwidth for speaker in speakers))

    def __len__(self) -> int:
        return self._count

    def _excerpts(self, number: int) -> list[_Excerpt]:
        if not 0 <= number < self._count:
            raise IndexError(number)
        rng, spread = np.random.default_rng([*self._seed, number]), self._preset.training.level_spread_db
        chosen = [int(np.searchsorted(ends, rng.integers(ends[-1]), "right")) for ends in self._ends]
        sizes = [len(own.labels[utterance]) for own, utterance in zip(self._speech, chosen, strict=True)]
        length = min(*sizes, self._longest)
        stops_early = rng.integers(len(sizes)) if self._preset.silent_state and rng.random() < ALONE_SHARE else None
        starts = [
            size - rng.integers(length) if k == stops_early else rng.integers(size - length + 1)
            for k, size in enumerate(sizes)
        ]
        return [
            _Excerpt(utterance, range(start, start + length), 10 ** (rng.uniform(-spread, spread) / 20))
            for utterance, start in zip(chosen, starts, strict=True)
        ]

    def _sources(self, number: int) -> np.ndarray:
        """(K, samples), at the level to which separation would bring their sum."""
        front_end, excerpts = self._front_end, self._excerpts(number)
        sources = np.stack(
            [
                np.float32(own.amplitude) * front_end.samples_under(speech.utterances[own.utterance], own.frames)
                for speech, own in zip(self._speech, excerpts, strict=True)
            ]
        )
        level = active_level(sources.sum(axis=0), front_end.sample_rate)
        return sources * np.float32(unit_scale(level, np.zeros(len(sources))))

    def __getitem__(self, number: Any) -> Any:
        spectrum = self._front_end.transform(self._sources(number).sum(axis=0))
        return np.ascontiguousarray(self._front_end.features(spectrum)[:, : self.features])

    @property
    def most_bytes(self) -> int:
        """What a list of them takes at most."""
        return self._count * self._longest * self.features * np.dtype(np.float32).itemsize

    def shares(self, number: int) -> np.ndarray:
        """(K, T, F): the masks that take the mixture nearest to each source."""
        edges = self._front_end.band_edges[: self.features + 1]
        spectra = np.stack([self._front_end.transform(own)[:, : edges[-1]] for own in self._sources(number)])
        overlaps = np.add.reduceat((spectra * spectra.sum(axis=0).conj()).real, edges[:-1], axis=2)
        return overlaps / np.maximum(overlaps.sum(axis=0), 1e-10)

    def states(self, number: int) -> tuple[np.ndarray, ...]:
        """Each talker's (T,) labels. Past the end of an utterance, that is the last state, which is silence."""
        states = []
        for speaker, speech, (utterance, frames, _) in zip(
            self.speakers, self._speech, self._excerpts(number), strict=True
        ):
            own = speech.labels[utterance][frames.start : frames.stop]
            states.append(np.append(own, np.full(len(frames) - len(own), speaker.states - 1)))
        return tuple(states)

    def labels(self) -> list[dict[str, np.ndarray]]:
        return [{f"talker{k}": own for k, own in enumerate(self.states(number))} for number in range(len(self))]
