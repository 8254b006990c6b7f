"""`speech.separate`: it checks the options, chooses the cue, and runs the separator into the delivery."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal

import pgm
from pgm.support import FilePath, serial_blas
from speech.audio.downmix import downmixed
from speech.audio.recording import Audio, Source, label_of
from speech.audio.segments import Segment, Span, Time
from speech.errors import AudioError, ModelError, OptionError
from speech.networks.layers import FRONT_END
from speech.pipeline.casting import Caster
from speech.pipeline.conversation import ConversationCue
from speech.pipeline.delivery import Delivery
from speech.pipeline.masking import measured
from speech.pipeline.options import OF_ARRAYS, Options
from speech.pipeline.places import PlaceCue
from speech.pipeline.planning import planned
from speech.pipeline.separator import Cue, surveyed
from speech.pipeline.slides import SlidesCue
from speech.pipeline.voices import VoiceCue
from speech.presets import PRESETS
from speech.results.gathering import Cast, Gathering
from speech.results.separation import Separation
from speech.spatial.channels import NoArray, TooShort, microphones_of
from speech.speakers.model import Model
from speech.speakers.reconstruction import Reconstruction
from speech.speakers.speaker import Speaker
from speech.support.talkers import ENROL


def separate(
    mixture: Audio,
    *,
    sample_rate: int | None = None,
    speakers: Sequence[Speaker] | None = None,
    model: Model | None = None,
    talkers: int | None = None,
    detector: FilePath | None = None,
    gains: Sequence[float] | None = None,
    noise: Audio | Iterable[Audio] | Segment | Iterable[Segment] | Speaker | None = None,
    adapt: bool | None = None,
    preset: str | None = None,
    inference: Any = None,
    leave_one_out: bool = False,
    reconstruction: str | Reconstruction | None = None,
    candidates: int | Literal["all"] | None = None,
    likelihood_weight: float | None = None,
    mic_spacing: float | None = None,
    latency: float | None = None,
    dereverberate: bool = False,
    start: Time | None = None,
    end: Time | None = None,
    output: FilePath | None = None,
    overwrite: bool = False,
    report: bool = False,
    progress: bool = False,
) -> Separation:
    """Separate the talkers in a file, or in an array with `sample_rate`.

    Told nothing, it counts the talkers, and learns their voices where each speaks alone. With two or more microphones,
    it also tells them apart by where they are. A `model`, or `speakers` with any option from `gains` to
    `likelihood_weight`, treats several channels as one; from `inference` on, it also leaves out the networks.

    Args:
        mixture: An audio file, or an array shaped (samples,) or (samples, channels).
        sample_rate: The rate of an array, in Hz.
        speakers: One to eight results of `enroll` or `load`.
        model: What `train` made, or a `Model` of your own, in place of `speakers`.
        talkers: How many speak; by default they are counted. Any beyond the `speakers` are learned from the recording,
            and come last.
        detector: "pyannote", or a folder with that model, to hear how many speak at a time. It does better on real
            meetings, and needs the `pyannote` extra.
        gains: Not blind: each talker's level in dB, of which only the differences matter. By default they are
            estimated.
        noise: Not blind: the noise alone, as a recording, what `enroll` made of one, or the (start, end) of a part of
            the mixture. By default it is found in the mixture.
        adapt: Not blind: whether the gains, the channel and the noise are fitted to the recording.
        preset: "default" or "paper", which fills in the options left as None. By default, that of the speakers.
        inference: "exact", "lbp", "smf", "one-pass", "prior", or a `pgm` engine. Blind: "turbo", "time", "frequency"
            or "prior", the directions in which the 2D-HMM links the slots.
        leave_one_out: Not blind: infer each frame's states from all the other frames alone.
        reconstruction: Not blind: "blend", "mmse", "map", "soft-mask", or a function as `Model` describes.
        candidates: Not blind: how many states of each talker are paired in a frame, or "all".
        likelihood_weight: With `speakers`: the factor on the factorial HMM's log-likelihood.
        mic_spacing: The largest distance between two microphones, in metres, if you know it.
        latency: With an array and `talkers`: work block-online, with no audio more than this many seconds ahead.
        dereverberate: With an array: leave out the room's late echoes.
        start: Separate only from this time, in seconds or as text such as "1:05".
        end: Separate only up to this time.
        output: A folder to which the result is written as it comes.
        overwrite: Replace files that exist in that folder. An input is never replaced.
        report: Also make a web page with spectrograms, masks and players. It becomes the result's `report`, and
            `report.html` beside the audio.
        progress: Show progress bars on a terminal.

    Returns:
        Each talker's signal, and who spoke when.
    """
    return separated(mixture, Options.among(locals()), Delivery(output, overwrite, report), progress)


def separated(mixture: Audio, options: Options, delivery: Delivery, progress: bool) -> Separation:
    span, names, inputs = options.span(label_of(mixture)), options.names(), options.inputs()
    delivery.check(names[: options.least_talkers], mixture, inputs)
    try:
        with serial_blas():
            source, cue = _cue_for(mixture, span, options, progress)
            delivery.check(cue.cast.names, mixture, inputs)
            delivery.tell_of_leftovers(names, len(cue.cast.names))
            pieces = surveyed(cue, source, progress)
            return delivery.result(pieces, Gathering(source, cue.cast, cue.grid, inputs))
    except pgm.TooLarge as error:
        raise OptionError("the model needs more memory than there is; use fewer candidates or states") from error
    except pgm.ImpossibleEvidence as error:
        raise ModelError(
            f"the model's hard zeros leave no sequence of states for {label_of(mixture)}; "
            'smooth them, or try candidates="all"'
        ) from error


def _array_cue_for(mixture: Audio, span: Span, options: Options, progress: bool) -> tuple[Source, Cue]:
    source = microphones_of(mixture, options.sample_rate, span, options.count)
    if PRESETS[options.preset or "default"].watson:
        return source, SlidesCue(options, source)
    if options.latency is not None:
        source = replace(source, offset=0.0)  # which is the mean of samples yet to come
        return source, PlaceCue.online(options, source.channels, source.sample_rate, source.length)
    return source, planned(options, source, progress)


def _cue_for(mixture: Audio, span: Span, options: Options, progress: bool) -> tuple[Source, Cue]:
    no_array, single = "", None
    if options.may_use_array:
        try:
            return _array_cue_for(mixture, span, options, progress)
        except NoArray as error:
            is_counted = options.is_blind and options.talkers is not None
            if isinstance(error, TooShort) and (is_counted or options.for_arrays):
                raise AudioError(error.reason) from None
            if options.for_arrays:
                advice = "leave it out" + f", or {ENROL}" * (options.for_arrays[0] not in OF_ARRAYS)
                raise AudioError(f"{error.reason}, and {options.for_arrays[0]} needs an array; {advice}") from None
            no_array, single = error.reason * is_counted, error.single
    source = single or downmixed(mixture, options.sample_rate, span)
    if not options.uses_networks:
        speakers = tuple(options.enrolled()[0].speakers)
        measures = measured(source, speakers[0].front_end)
        return source, VoiceCue(options, source, measures, Cast(options.names(), speakers), None)
    measures = measured(source, FRONT_END)
    cast, sharing, levels = Caster(options, source, measures, progress, no_array).casting()
    if sharing is None or levels is None:
        return source, VoiceCue(options, source, measures, cast, sharing)
    return source, ConversationCue(source, measures, cast, sharing, levels)
