"""Train the network that tells talkers from other places, and write it into the package.

Needs the `torch` and `eval` extras.
"""

import numpy as np
import torch
from scenes import Setting, scene_of, source_of
from talkers import RATE, talkers_in
from training import Learning, options_for, train

from pgm.support import in_threads, serial_blas, threads_limited_to
from speech.audio.stft import stft_for
from speech.pipeline.places import PRESET, framing_for
from speech.pipeline.separator import passes_over
from speech.spatial.counting import judge
from speech.spatial.places import SPEED_OF_SOUND
from speech.spatial.survey import survey_of

SCENES, BATCH, JITTER = 2400, 512, 0.05
NEAR_SAMPLES, NEAR_SHARE = 0.7, 0.3  # a place is a talker's within this many samples, and this share of the array


def setting_for(seed: int, rng: np.random.Generator) -> Setting:
    """Every fourth is a longer conversation."""
    setting = Setting.random(rng)._replace(changes_seat=rng.random() < 0.1)
    setting = setting._replace(least_degrees=min(setting.least_degrees, 25))
    longer = setting._replace(takes_turns=True, seconds=rng.uniform(20, 60), talkers=int(rng.integers(1, 6)))
    return setting if seed % 4 else longer._replace(least_degrees=min(setting.least_degrees, 18))


def rows_of(talkers: list[list[np.ndarray]], seed: int) -> list[np.ndarray]:
    """Each place's clues and whether it is needed, while the needless ones are taken away, mostly the weakest first."""
    setting = setting_for(seed, rng := np.random.default_rng([seed, SCENES]))
    scene = scene_of(setting, talkers, rng)
    framing = framing_for(stft_for(RATE, PRESET.hop_seconds, PRESET.overlap), len(scene.mixture))
    with threads_limited_to(1):
        if (survey := survey_of(passes_over(source_of(scene.mixture), framing, False), framing, None)) is None:
            return []
    errors = 2 * (scene.delays[:, None] - survey.places.delays).std(axis=2)
    tolerance = min(NEAR_SAMPLES / RATE, NEAR_SHARE * np.ptp(setting.layout, axis=0).max() / SPEED_OF_SOUND)
    is_near, chosen, rows = (errors < tolerance) & (errors == errors.min(axis=0)), list(range(errors.shape[1])), []
    while chosen:
        clues, near = survey.ballot.clues(chosen), is_near[:, chosen]
        is_needed = (near & (near.sum(axis=1, keepdims=True) == 1)).any(axis=0)
        rows.append(np.column_stack([clues, is_needed]))
        if is_needed.all():
            break
        del chosen[np.where(is_needed, np.inf, clues[:, 0] + 0.25 * rng.normal(size=len(chosen))).argmin()]
    return rows


def loss_on(rows: np.ndarray, rng: np.random.Generator, net: Learning) -> torch.Tensor:
    batch = rng.choice(rows, BATCH)
    log_odds = judge(net, net.constant(batch[:, :-1] + JITTER * rng.normal(size=batch[:, :-1].shape)))
    return torch.nn.functional.binary_cross_entropy_with_logits(log_odds.float(), torch.from_numpy(batch[:, -1]))


if __name__ == "__main__":
    options = options_for("counter", __doc__, updates=2000, step=0.004)
    voices, net = talkers_in(options.talkers), Learning(options.bfloat16)
    with serial_blas():
        table = np.vstack([row for own in in_threads(lambda seed: rows_of(voices, seed), range(SCENES)) for row in own])
    train(net, lambda rng: loss_on(table, rng, net), options)
