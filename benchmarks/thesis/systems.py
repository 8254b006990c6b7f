"""Fitting and scoring one system on one pair. Each result is a file, and is not made again."""

import hashlib
import json
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import baselines
import numpy as np
from corpus import RATE, Pair

import speech
from speech.speakers.enrolment import clean_speech
from speech.support.outputs import drafts_of


@dataclass(frozen=True)
class System:
    """`fitting` holds the keywords of `train`; without a method, those of `enroll`. `way` names a special separator."""

    fitting: dict[str, Any]
    separating: dict[str, Any] = field(default_factory=dict)
    way: str = "usual"
    ratio: float = 0.0


@dataclass(frozen=True)
class Run:
    work: Path
    mixtures: int
    wer_mixtures: int

    def path(self, kind: str, pair: Pair, settings: object, suffix: str) -> Path:
        digest = hashlib.sha256(repr((pair.names, settings)).encode()).hexdigest()[:12]
        return self.work / kind / f"{'+'.join(pair.names)}-{digest}{suffix}"

    def model_paths(self, fitting: dict[str, Any], pair: Pair) -> list[Path]:
        parts = [""] if "method" in fitting else [f"-{name}" for name in pair.names]
        return [self.path("models", pair, sorted(fitting.items()), f"{part}.npz") for part in parts] if fitting else []

    def fit_path(self, fitting: dict[str, Any], pair: Pair) -> Path:
        return self.model_paths(fitting, pair)[0].with_suffix(".json")

    def score_path(self, system: System, pair: Pair) -> Path:
        return self.path("scores", pair, (system, self.mixtures, self.wer_mixtures), ".json")


def fit(run: Run, fitting: dict[str, Any], pair: Pair) -> None:
    paths = run.model_paths(fitting, pair)
    if "method" not in fitting:
        for path, files in zip(paths, pair.training, strict=True):
            speech.enroll(files, **fitting).save(path, overwrite=True)
    elif fitting["method"] == "nmf":
        with drafts_of(paths, True) as (file,):
            np.savez(file, bases=np.stack(list(map(baselines.nmf_bases, pair.training))))
    else:
        checkpoint = None if fitting["method"] == "fhmm-gmm" else paths[0].with_suffix(".checkpoint")
        model = speech.train(pair.training, names=pair.names, checkpoint=checkpoint, n_jobs=1, **fitting)
        if model.report:  # which a model's file does not keep
            ending = {"reason": model.report.reason, "losses": [own.loss for own in model.history]}
            with drafts_of([run.fit_path(fitting, pair)], True) as (file,):
                file.write(json.dumps(ending).encode())
        model.save(paths[0])
        if checkpoint:
            shutil.rmtree(checkpoint)


def score(run: Run, system: System, pair: Pair) -> None:
    """All the metrics on the first mixtures. Few words give no usable WER, so more mixtures are scored for that."""
    separate, parameters = _separator(run, system, pair)
    is_slow = system.fitting.get("states", 0) > 128
    mixtures = pair.mixtures(run.mixtures if is_slow else max(run.mixtures, run.wer_mixtures), system.ratio)
    separate(
        mixtures[0] if not is_slow else speech.mix(mixtures[0].sources[:, 4000:8000], sample_rate=RATE)
    )  # compiles
    rows, seconds = [], 0.0
    for number, mixture in enumerate(mixtures):
        metrics = ["sdr", "sir", "sar", "pesq", "stoi"] * (first := number < run.mixtures)
        if metrics := metrics + ["wer"] * (any(mixture.transcripts) and not is_slow):
            start, estimates = time.process_time(), separate(mixture)
            seconds += first * (time.process_time() - start)
            options = {"metrics": metrics, "transcripts": mixture.transcripts, "grammar": "grid", "n_jobs": 1}
            scores = speech.evaluate(mixture.sources, estimates, sample_rate=RATE, **options).scores
            rows += [own.values | {"talker": k} for k, own in enumerate(scores)]
    heard = sum(len(own.samples) for own in mixtures[: run.mixtures]) / RATE
    with drafts_of([run.score_path(system, pair)], True) as (file,):
        file.write(json.dumps({"rows": rows, "rtf": seconds / heard, "parameters": parameters}).encode())


def _separator(run: Run, system: System, pair: Pair) -> tuple[Callable[[speech.Mixture], np.ndarray], int]:
    """Also the number of parameters that were fitted to mixtures."""
    paths, options = run.model_paths(system.fitting, pair), dict(system.separating)
    if system.way == "mixture":
        return lambda mixture: np.stack([mixture.samples] * 2), 0
    if system.way == "clean":
        return lambda mixture: mixture.sources, 0
    if system.way == "nmf":
        bases = np.load(paths[0])["bases"]
        return lambda mixture: baselines.with_nmf(bases, mixture), 0
    loaded = list(map(speech.load, paths))
    if system.way == "oracle":
        return lambda mixture: baselines.with_true_states(loaded, mixture), 0
    if system.way in ("plain", "unlinked"):
        options["reconstruction"] = _without_graph(loaded[0], pair, system.way)
    options |= {"model": loaded[0]} if "method" in system.fitting else {"speakers": loaded}
    if "speakers" in options and loaded[0].preset == "default":
        options.setdefault("reconstruction", "blend")  # the factorial HMM, without the networks
    options |= {"gains": (system.ratio, 0)} if system.ratio else {}
    arrays = [*getattr(loaded[0], "weights", {}).values()]
    arrays += [own for name, own in getattr(loaded[0], "statistics", {}).items() if name in ("means", "variances")]
    count = sum(map(np.size, arrays))
    return lambda mixture: speech.separate(mixture.samples, sample_rate=RATE, **options).sources, count


def _without_graph(model: speech.TrainedModel, pair: Pair, way: str) -> Any:
    """The network alone; or the whole model less the grid's edges, with its head trained again for that."""
    import torch

    from speech.training.neural import Trainer, split

    torch.set_num_threads(1)
    if way == "plain":
        return model.reconstruction.plain
    front_end = model.speakers[0].front_end
    held_out = [split(clean_speech(own, None, None, None, front_end, False), front_end)[1] for own in pair.training]
    return Trainer(model.speakers, n_jobs=1).mask(model.reconstruction.network, held_out, linked=False)
