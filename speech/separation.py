"""`speech.separate`: it checks the options, and takes the way of enrolled speakers or that of an array."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Literal

import numpy as np

import pgm
from speech.array.channels import Microphones
from speech.array.options import checked_settings
from speech.array.passes import grid_of, separated
from speech.array.separator import Settings
from speech.audio.recording import Audio, open_recording
from speech.errors import ModelError, OptionError, choose
from speech.mono.beliefs import check_inference
from speech.mono.candidates import candidate_count
from speech.mono.model import Model, factorial_hmm
from speech.mono.reconstruction import RECONSTRUCTIONS, Reconstruction
from speech.mono.separator import Separator
from speech.mono.speaker import Speaker
from speech.outputs import PathLike, check_free
from speech.presets import PRESETS, Preset
from speech.result import Separation, gathered, output_paths, written

WIDEST_GAINS_DB = 120


def separate(
    mixture: Audio,
    *,
    sample_rate: int | None = None,
    speakers: Sequence[Speaker] | None = None,
    model: Model | None = None,
    talkers: int | None = None,
    gains: Sequence[float] | None = None,
    preset: str | None = None,
    inference: Any = None,
    leave_one_out: bool = False,
    reconstruction: str | Reconstruction | None = None,
    candidates: int | Literal["all"] | None = None,
    likelihood_weight: float | None = None,
    mic_spacing: float | None = None,
    latency: float | None = None,
    output: PathLike | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Separation:
    """Separate the talkers in a file, or in an array with `sample_rate`.

    With `speakers` or a `model`, several channels are treated as one:

    speakers: two results of `enroll` or `load`. Give these or `model`, from `train` or your own.
    gains: each talker's level in dB, of which only the difference matters. By default they are equally loud.
    preset: "default" or "paper", which fills in the options left as None. By default, that of the speakers.
    inference: "exact", "lbp", "smf", "one-pass", "prior", or a `pgm` method object.
    leave_one_out: infer each frame's states from all the other frames alone.
    reconstruction: "blend", "mmse", "map", "soft-mask", or a function as `speech.Model` describes.
    candidates: how many states of each talker are paired in a frame, or "all".
    likelihood_weight: the factor on the factorial HMM's log-likelihood.

    With `talkers` alone, they are told apart by where they are, which takes two or more microphones:

    talkers: how many there are.
    preset: "default" or "paper".
    inference: "turbo", "time", "frequency" or "prior": the directions in which the 2D-HMM links the slots.
    mic_spacing: the largest distance between two microphones, in metres, if you know it.
    latency: separate block-online, using no audio more than this many seconds ahead of a sample.

    output: a folder in which to save the result, replacing files only with `overwrite`.
    """
    if speakers is None and model is None:
        if talkers is None:
            raise OptionError(
                "no speakers were given; enrol each talker with speech.enroll and pass speakers=[first, second], "
                "or pass talkers= for a recording with several microphones"
            )
        _refuse(
            "needs enrolled speakers",
            gains=gains,
            leave_one_out=leave_one_out or None,
            reconstruction=reconstruction,
            candidates=candidates,
            likelihood_weight=likelihood_weight,
        )
        blind = checked_settings(talkers, preset, inference, mic_spacing, latency)
        return _separate_blindly(mixture, sample_rate, blind, output, overwrite, progress)
    _refuse("is for blind separation, with talkers= and no speakers", mic_spacing=mic_spacing, latency=latency)
    if speakers is not None and model is not None:
        raise OptionError("give either speakers= or model=, not both; a model holds its own speakers")
    if model is not None and not isinstance(model, Model):
        raise ModelError(f"model= takes a speech.Model, got {type(model).__name__}; enrolled speakers go in speakers=")
    if model is not None and likelihood_weight is not None:
        raise OptionError("likelihood_weight= does not reach a model's own graph function; set the weight there")
    chosen = model or Model(speakers or (), factorial_hmm)
    if talkers not in (None, len(chosen.speakers)):
        raise OptionError(f"talkers={talkers!r} does not match the {len(chosen.speakers)} speakers; leave it out")
    settings = choose("preset", chosen.speakers[0].preset if preset is None else preset, PRESETS)
    if model is None:
        chosen = replace(chosen, graph=partial(factorial_hmm, weight=_weight(likelihood_weight, settings)))
    if reconstruction is None:
        reconstruction = chosen.reconstruction or settings.reconstruction
    separator = Separator(
        chosen,
        _gains(gains, len(chosen.speakers)),
        _inference(inference, leave_one_out, reconstruction) or chosen.inference or settings.inference,
        candidate_count(candidates, settings.candidates),
        leave_one_out,
        reconstruction if callable(reconstruction) else choose("reconstruction", reconstruction, RECONSTRUCTIONS),
    )
    names = tuple(speaker.name for speaker in chosen.speakers)
    if output is not None:
        check_free(output_paths(output, names), overwrite)

    recording = open_recording(mixture, sample_rate)
    try:
        result = Separation(separator.separate(recording, progress), recording.sample_rate, names)
    except pgm.TooLarge as error:
        raise OptionError("the model needs more memory than there is; use fewer candidates or states") from error
    except pgm.ImpossibleEvidence as error:
        raise ModelError(
            f"the model's hard zeros leave no sequence of states for {recording.label}; "
            'smooth them, or try candidates="all"'
        ) from error
    if output is not None:
        result.save(output, overwrite=overwrite)
    return result


def _separate_blindly(
    mixture: Audio,
    sample_rate: int | None,
    settings: Settings,
    output: PathLike | None,
    overwrite: bool,
    progress: bool,
) -> Separation:
    names = tuple(f"talker{number + 1}" for number in range(settings.talkers))
    if output is not None:
        check_free(output_paths(output, names), overwrite)
    microphones = Microphones.of(mixture, sample_rate)
    pieces, grid = separated(microphones, settings, progress), grid_of(microphones, settings)
    if output is None:
        return gathered(pieces, microphones.sample_rate, names, grid)
    return written(pieces, microphones.length, microphones.sample_rate, names, grid, output, overwrite)


def _refuse(reason: str, **options: object) -> None:
    for option, value in options.items():
        if value is not None:
            raise OptionError(f"{option} {reason}; leave it out")


def _weight(weight: float | None, settings: Preset) -> float:
    if weight is None:
        return settings.likelihood_weight
    if not isinstance(weight, Real) or not 0 < weight <= 100:
        raise OptionError(f"likelihood_weight must be a number above 0 and at most 100, got {weight!r}")
    return weight


def _gains(gains: Sequence[float] | None, talkers: int) -> np.ndarray:
    if gains is None:
        return np.zeros(talkers)
    levels = list(gains) if isinstance(gains, Iterable) else []
    if len(levels) != talkers or not all(isinstance(db, Real) and abs(db) <= WIDEST_GAINS_DB for db in levels):
        raise OptionError(
            f"gains must be {talkers} levels within {WIDEST_GAINS_DB} dB of 0, such as (0, -6), got {levels or gains!r}"
        )
    return np.array(levels, np.float64)


def _inference(inference: Any, leave_one_out: bool, reconstruction: object) -> Any:
    check_inference(inference)
    if reconstruction == "map" and (leave_one_out or inference not in (None, "exact", "prior")):
        raise OptionError(
            'reconstruction "map" finds the exact joint path; '
            'use it with inference "exact" or "prior", and without leave_one_out'
        )
    if leave_one_out and inference == "prior":
        raise OptionError('leave_one_out with inference "prior" would ignore the audio; choose another inference')
    return inference
