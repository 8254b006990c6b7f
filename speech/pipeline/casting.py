"""Who is in a recording from one microphone: the talkers' count, turns and voices, as far as they were not given."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from speech.audio.blocks import Block
from speech.audio.files import files_among
from speech.audio.level import active_level
from speech.audio.recording import Source, label_of
from speech.audio.resampling import bandwidth_between
from speech.conversation.finding import alone, who_speaks
from speech.conversation.hearing import LEAST_SECONDS, STEP_FRAMES, Heard
from speech.conversation.naming import USUAL_LIKENESS, voice_in
from speech.conversation.parting import WINDOW_FRAMES, parted
from speech.conversation.sharing import Sharing
from speech.errors import AudioError
from speech.networks.layers import FRONT_END, unit
from speech.pipeline.listening import heard_over, listening_framing
from speech.pipeline.masking import Measures
from speech.pipeline.options import Options
from speech.pipeline.roll import Roll
from speech.pipeline.separator import passes_over
from speech.results.gathering import Cast
from speech.results.turns import Turn, turns_of
from speech.speakers.enrolment import CleanSpeech, speaker_from
from speech.speakers.speaker import Speaker
from speech.support.notices import tell
from speech.support.outputs import fingerprint
from speech.support.talkers import ENROL

MOST_ENROLMENT_FRAMES, RUN_FRAMES = 11_000, 250  # three minutes, taken evenly in runs of 4 s


class Casting(NamedTuple):
    cast: Cast
    sharing: Sharing | None = None  # None where the frames' owners are not known
    levels: np.ndarray | None = None  # (K,): each talker's active level, if all were learned from the recording


class Caster:
    def __init__(self, options: Options, source: Source, measures: Measures, progress: bool, no_array: str) -> None:
        self._options, self._source, self._measures, self._progress = options, source, measures, progress
        self._label, self._scale, self._frame_count = label_of(source.audio), measures.scale, measures.frame_count
        self._roll = Roll(options, f"{no_array}, in which" if no_array else f"in {self._label},")
        self._named, self._passes = self._roll.named, passes_over(source, listening_framing(measures), progress)

    def casting(self) -> Casting:
        heard, count = heard_over(self._passes, self._measures, self._options.detector), self._options.count
        is_spoken, at_once = heard.is_spoken, heard.is_at_once
        is_complete = bool(self._named) and not self._options.has_strangers
        if is_complete and (at_once or not is_spoken):
            return self._of_two(heard) if at_once and count is None and len(self._named) == 1 else self._given()
        steps = who_speaks(heard, count, self._roll.known)
        found = steps.shape[1]
        if is_complete:
            return self._by_turns(steps, heard) if found > 1 else self._given()
        if (count or max(found, 2)) == 2 and (at_once or (is_spoken and found < (count or 0))):
            return self._of_two(heard)
        if not found and not count:
            tell(f"{self._label} has no talker: nobody speaks alone in it for {LEAST_SECONDS} s")
            return Casting(Cast((), (), ()), Sharing((), np.empty((0, 2), int)), np.empty(0))
        if found < (count or 0):
            few = f"{found or 'none'} of the {count} talkers can be heard alone for {LEAST_SECONDS} s"
            raise AudioError(f"{self._roll.subject} {few}; {'leave out talkers=, or ' * bool(found)}{ENROL}")
        return self._by_turns(steps, heard)

    def _given(self) -> Casting:
        """The named alone, at any time."""
        sharing = Sharing.throughout(self._named, self._frame_count) if len(self._named) == 2 else None
        return Casting(Cast(self._roll.names[: len(self._named)], self._named), sharing)

    def _by_turns(self, steps: np.ndarray, heard: Heard) -> Casting:
        voices = unit((alone(steps) > 0.5).T @ heard.voices)
        order = self._roll.named_first(voices)
        absent = [number for number, talker in enumerate(order) if talker is None]
        if len(order) == len(self._named) and np.any(self._roll.known[absent] @ voices.T > USUAL_LIKENESS):
            return self._given()  # two alike voices may have passed for one, and their models can still part them
        self._roll.tell_of_absent(order, "nobody who speaks alone")
        columns = [np.zeros_like(steps[:, 0]) if talker is None else steps[:, talker] for talker in order]
        speaks = np.stack(columns, axis=1).repeat(STEP_FRAMES, axis=0)[: self._frame_count]
        is_alone = alone(speaks)[:, len(self._named) :] > 0.5
        solos = _solos(self._passes("Learning their voices"), is_alone) if is_alone.size else []
        cast, levels = self._cast_with(solos)
        sharing = Sharing.by_turns(cast.speakers or (), speaks)
        return Casting(cast._replace(turns=self._turns(speaks, cast.names)), sharing, levels)

    def _of_two(self, heard: Heard) -> Casting:
        """Two who are seldom alone are enrolled on what the network makes of the windows in which they overlap most."""
        crowded = np.exp(heard.by_count[:, 2]).repeat(STEP_FRAMES)[: self._frame_count]
        best = np.argsort(-np.add.reduceat(crowded, np.arange(0, len(crowded), WINDOW_FRAMES)), kind="stable")
        starts = (best[: MOST_ENROLMENT_FRAMES // WINDOW_FRAMES] * WINDOW_FRAMES).tolist()
        windows = {
            start: block.spectra[0, block.kept][start - _own(block).start :][:WINDOW_FRAMES] * self._scale
            for block in self._passes("Learning their voices")
            for start in starts
            if _own(block).start <= start < _own(block).stop
        }
        parts = np.concatenate(parted([windows[start] for start in starts]), axis=1)
        order = self._roll.named_first(np.array([voice_in(FRONT_END.features(own)) for own in parts]))
        if None in order:
            return self._given()
        strangers = [FRONT_END.overlap_add(parts[talker]) / self._scale for talker in order[len(self._named) :]]
        cast, levels = self._cast_with(strangers)
        return Casting(cast, Sharing.throughout(cast.speakers or (), self._frame_count), levels)

    def _cast_with(self, strangers: list[np.ndarray]) -> tuple[Cast, np.ndarray | None]:
        """From the samples of each who was not named."""
        names = self._roll.names[: len(self._named) + len(strangers)]
        levels = [active_level(own, FRONT_END.sample_rate) for own in strangers]
        bandwidth = bandwidth_between(self._source.sample_rate, FRONT_END.sample_rate)
        digests = tuple(map(fingerprint, files_among(self._source.audio))) if strangers else ()
        clean = (
            CleanSpeech(name, [own / level], bandwidth, self._label, digests)
            for name, own, level in zip(names[len(self._named) :], strangers, levels, strict=True)
        )
        learned: Iterable[Speaker] = (speaker_from(own, None, "default", self._progress) for own in clean)
        return Cast(names, (*self._named, *learned)), None if self._named else np.array(levels)

    def _turns(self, speaks: np.ndarray, names: Sequence[str]) -> tuple[Turn, ...]:
        borders = FRONT_END.frame_centres(len(speaks) + 1) - FRONT_END.hop / 2 - self._measures.lead_in
        times = (borders / FRONT_END.sample_rate).clip(0, self._source.length / self._source.sample_rate)
        return turns_of(speaks.T > 0.5, names, self._source.span.start + times)


def _solos(blocks: Iterable[Block], is_alone: np.ndarray) -> list[np.ndarray]:
    """Each talker's samples, end to end, from the frames that (T, K) flags mark."""
    strides = 1 + is_alone.sum(axis=0) // MOST_ENROLMENT_FRAMES
    taken, hop = is_alone & (is_alone.cumsum(axis=0) // RUN_FRAMES % strides == 0), FRONT_END.hop
    parts = []
    for block in blocks:
        own, middle = taken[_own(block)], block.kept.start * hop + (FRONT_END.window_length - hop) // 2
        hops = block.samples[middle:, 0][: len(own) * hop].reshape(-1, hop)
        parts.append([hops[flags].ravel() for flags in own.T])
    return list(map(np.concatenate, zip(*parts, strict=True)))


def _own(block: Block) -> slice:
    """A block's own frames, as the recording numbers them."""
    return slice(block.first + block.kept.start, block.first + block.kept.stop)
