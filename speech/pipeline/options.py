"""How to separate: the keywords of `separate` as one value, and their checks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from numbers import Real
from os import PathLike, fspath
from typing import Any, Literal

from pgm.support import FilePath
from speech.audio.files import files_among
from speech.audio.segments import Span, Time
from speech.conversation.pyannote import model_for
from speech.errors import ModelError, OptionError, choose, whole_number
from speech.models.fhmm import factorial_hmm
from speech.networks.layers import FRONT_END
from speech.presets import PRESETS, Preset
from speech.spatial.grid import INFERENCES
from speech.speakers.beliefs import check_inference
from speech.speakers.candidates import candidate_count
from speech.speakers.model import Model, check_count
from speech.speakers.reconstruction import RECONSTRUCTIONS, Reconstruction
from speech.speakers.speaker import Speaker
from speech.support.outputs import Input
from speech.support.talkers import MOST_TALKERS, WIDEST_GAINS_DB, blind_names

OF_THE_HMM = ("leave_one_out", "reconstruction", "candidates", "likelihood_weight")
ONLY_ENROLLED = ("gains", "noise", "adapt", *OF_THE_HMM)
OF_ARRAYS = ("mic_spacing", "latency", "dereverberate")
RANGES = {"mic_spacing": (0.001, 5, "metres"), "latency": (0.25, 20, "seconds")}


@dataclass(frozen=True, eq=False)
class Options:
    sample_rate: int | None = None
    speakers: Sequence[Speaker] | None = None
    model: Model | None = None
    talkers: int | None = None
    detector: FilePath | None = None
    gains: Sequence[float] | None = None
    noise: Any = None
    adapt: bool | None = None
    preset: str | None = None
    inference: Any = None
    leave_one_out: bool = False
    reconstruction: str | Reconstruction | None = None
    candidates: int | Literal["all"] | None = None
    likelihood_weight: float | None = None
    mic_spacing: float | None = None
    latency: float | None = None
    dereverberate: bool = False
    start: Time | None = None
    end: Time | None = None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "Options":
        """From those of a call's arguments that are options."""
        return cls(**{field.name: arguments[field.name] for field in fields(cls) if field.name in arguments})

    @property
    def is_blind(self) -> bool:
        return self.speakers is None and self.model is None

    @property
    def has_strangers(self) -> bool:
        """Whether some talkers are enrolled, and others not."""
        return self.model is None and len(self.speakers or ()) < (self.talkers or 0) and not self.is_blind

    @property
    def uses_networks(self) -> bool:
        """On one microphone. Whoever sets an option of the factorial HMM gets that model alone."""
        is_usual = self.preset in (None, "default") and all(own.front_end == FRONT_END for own in self.speakers or ())
        return is_usual and not self._given((*OF_THE_HMM, "inference", "model"))

    @property
    def count(self) -> int | None:
        """The number of outputs, unless the recording decides it."""
        if self.is_blind or self.has_strangers:
            return self.talkers
        is_open = self.uses_networks and self.talkers is None and self.gains is None
        return None if is_open else self.least_talkers

    @property
    def least_talkers(self) -> int:
        return self.talkers or len((self.model or self).speakers or [None])

    @property
    def for_arrays(self) -> list[str]:
        """The options given that only several microphones can use."""
        blind = [*self._given(["inference"]), *["preset"] * (self.preset not in (None, "default"))]
        return self._given(OF_ARRAYS) + blind * self.is_blind

    @property
    def may_use_array(self) -> bool:
        """Whoever sets an option of the enrolled speakers' models gets those, on one channel."""
        return self.is_blind or (self.uses_networks and not self._given(ONLY_ENROLLED))

    def span(self, label: str) -> Span:
        return Span.between(self.start, self.end, label)

    def names(self) -> tuple[str, ...]:
        """Those of the outputs, or of the most that there can be before a count. This checks every option."""
        if self.is_blind:
            self._check_detector()
            return blind_names(self._blind_talkers())
        speakers = self.enrolled()[0].speakers
        if self.has_strangers and speakers[0].front_end != FRONT_END:
            raise ModelError("to be found among other talkers, the speakers must be enrolled with the default preset")
        named = tuple(speaker.name for speaker in speakers)
        others = (name for name in blind_names(2 * MOST_TALKERS)[len(named) :] if name not in named)
        return (*named, *others)[: self.count or MOST_TALKERS]

    def inputs(self) -> list[Input]:
        """The files behind the speakers and the noise."""
        speakers = [*(() if self.is_blind else self.enrolled()[0].speakers), self.noise]
        enrolled = (path for own in speakers if isinstance(own, Speaker) for path in own.recordings)
        return [*enrolled, *files_among(self.noise)]

    def _blind_talkers(self) -> int:
        self._refuse(ONLY_ENROLLED, "needs enrolled speakers")
        preset = choose("preset", "default" if self.preset is None else self.preset, PRESETS)
        choose("inference", "turbo" if self.inference is None else self.inference, INFERENCES)
        if preset.watson and self.latency is not None:
            raise OptionError('preset "paper" starts from the whole recording; leave out the preset or the latency')
        if preset.watson:
            self._refuse(["dereverberate"], 'is no part of preset "paper"')
        if self.talkers is None and (preset.watson or self.latency is not None):
            raise OptionError(f"{'preset' if preset.watson else 'latency'} does not count the talkers; give talkers=")
        self._check_array_options()
        return MOST_TALKERS if self.talkers is None else whole_number("talkers", self.talkers, 1, MOST_TALKERS)

    def enrolled(self) -> tuple[Model, Preset]:
        model = self.model
        if self.speakers is not None and model is not None:
            raise OptionError("give either speakers= or model=, not both; a model holds its own speakers")
        if model is not None and not isinstance(model, Model):
            kind = type(model).__name__
            raise ModelError(f"model= takes a speech.Model, got {kind}; enrolled speakers go in speakers=")
        if model is not None and self.likelihood_weight is not None:
            raise OptionError("likelihood_weight= does not reach a model's own graph function; set the weight there")
        chosen = model or Model(self.speakers or (), factorial_hmm)
        self.check_for(len(chosen.speakers))
        settings = PRESETS[self.preset or chosen.speakers[0].preset]
        weighted = partial(factorial_hmm, weight=self.likelihood_weight or settings.likelihood_weight)
        chosen = model or replace(chosen, graph=weighted)
        if self.reconstruction is None and chosen.reconstruction is not None:
            replace(self, reconstruction=chosen.reconstruction).check_for(len(chosen.speakers))
        return chosen, settings

    def check_for(self, count: int) -> None:
        """All that can be refused before this many talkers are enrolled."""
        check_count(count)
        self._refuse(["latency"], "is for blind separation, with talkers= and no speakers")
        if not self.may_use_array:
            self._refuse(OF_ARRAYS, "is for an array, which is used only under the speakers' default settings")
        self._check_array_options()
        if self.talkers not in (None, count):
            if self.model is not None or whole_number("talkers", self.talkers, 1, MOST_TALKERS) < count:
                raise OptionError(f"talkers={self.talkers!r} does not match the {count} speakers; leave it out")
            preset = ["preset"] * (self.preset != "default")
            self._refuse(("gains", *OF_THE_HMM, "inference", *preset), "needs every talker enrolled")
        if self.preset is not None:
            choose("preset", self.preset, PRESETS)
        if (weight := self.likelihood_weight) is not None and not (isinstance(weight, Real) and 0 < weight <= 100):
            raise OptionError(f"likelihood_weight must be a number above 0 and at most 100, got {weight!r}")
        if self.adapt not in (None, True, False):
            raise OptionError(f"adapt must be True or False, got {self.adapt!r}")
        if self.adapt is False and self.noise is not None:
            raise OptionError("noise= is fitted to the recording, which adapt=False forbids; leave one out")
        candidate_count(self.candidates, None)
        self._check_gains(count)
        self._check_inference()
        self._check_detector()

    def _check_array_options(self) -> None:
        for option, (least, most, unit) in RANGES.items():
            value = getattr(self, option)
            is_usable = isinstance(value, Real) and not isinstance(value, bool) and least <= float(value) <= most
            if value is not None and not is_usable:
                raise OptionError(f"{option} must be from {least} to {most} {unit}, got {value!r}")

    def _check_detector(self) -> None:
        if self.detector is not None:
            self._refuse(("model", "inference", *OF_THE_HMM, "latency"), "does not go with detector")
            if not self.uses_networks or not isinstance(self.detector, str | PathLike):
                raise OptionError(f"detector takes a name or a folder, under the default preset; got {self.detector!r}")
            model_for(fspath(self.detector))

    def _check_gains(self, count: int) -> None:
        levels = list(self.gains) if isinstance(self.gains, Iterable) else []
        usable = len(levels) == count and all(isinstance(db, Real) and abs(db) <= WIDEST_GAINS_DB for db in levels)
        if self.gains is not None and not usable:
            got = f"such as (0, -6), got {levels or self.gains!r}"
            raise OptionError(f"gains must be {count} levels within {WIDEST_GAINS_DB} dB of 0, {got}")

    def _check_inference(self) -> None:
        check_inference(self.inference)
        if self.reconstruction is not None and not callable(self.reconstruction):
            choose("reconstruction", self.reconstruction, RECONSTRUCTIONS)
        if self.reconstruction == "map" and (self.leave_one_out or self.inference not in (None, "exact", "prior")):
            raise OptionError(
                'reconstruction "map" finds the exact joint path; '
                'use it with inference "exact" or "prior", and without leave_one_out'
            )
        if self.leave_one_out and self.inference == "prior":
            raise OptionError('leave_one_out with inference "prior" would ignore the audio; choose another inference')

    def _refuse(self, options: Iterable[str], reason: str) -> None:
        if given := self._given(options):
            raise OptionError(f"{given[0]} {reason}; leave it out")

    def _given(self, options: Iterable[str]) -> list[str]:
        return [option for option in options if getattr(self, option) is not getattr(Options, option)]

    def __post_init__(self) -> None:
        object.__setattr__(self, "leave_one_out", bool(self.leave_one_out))
        if self.dereverberate not in (True, False):
            raise OptionError(f"dereverberate must be True or False, got {self.dereverberate!r}")
        object.__setattr__(self, "dereverberate", bool(self.dereverberate))
        for option in ("gains", "noise"):  # they are read more than once
            if isinstance(given := getattr(self, option), Iterator):
                object.__setattr__(self, option, list(given))
