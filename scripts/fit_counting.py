"""Fit the weights in `speech/conversation/counting.py`, which must be done anew when the listener has changed."""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from conversations import Company, Conversation
from scipy.optimize import minimize
from talkers import RATE

from speech.audio.level import active_level
from speech.conversation.finding import alone, guesses
from speech.conversation.hearing import STEP_FRAMES, heard_in
from speech.networks.layers import FRONT_END
from speech.networks.listener import VOICE

RIDGE = 0.05
KINDS = ({}, {"alike": True}, {"changing": True})


def decisions_in(scene: Conversation) -> Iterator[list[float]]:
    """For each two voices that would be joined: their clues and a 1, negated if they are one talker."""
    frames = FRONT_END.analyse(scene.mixture / np.float32(active_level(scene.mixture, RATE)))
    truth = scene.speaking[:, 1::STEP_FRAMES]
    heard = heard_in(frames, slice(0, STEP_FRAMES * truth.shape[1]))
    for guess in guesses(heard, len(truth) + 2, np.empty((0, VOICE))):
        talker_of = (truth[:, : len(guess.speaks)] @ alone(guess.speaks)).argmax(axis=0)
        if len(talker_of) > 1:
            yield [own * (1 if len({*talker_of[[*guess.likest]]}) == 2 else -1) for own in (*guess.clues, 1)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "talkers", type=Path, help="a folder with a folder for each talker that the listener has not heard"
    )
    parser.add_argument("--scenes", type=int, default=240)
    options = parser.parse_args()
    company = Company(options.talkers)
    scenes = (
        company.conversation(seed, **kind) for seed, kind in product(range(1000, 1000 + options.scenes // 3), KINDS)
    )
    rows = np.array([row for scene in scenes for row in decisions_in(scene)])
    fit = minimize(lambda own: np.logaddexp(0, -rows @ own).sum() + RIDGE * own @ own, np.zeros(rows.shape[1]))
    wrong = rows[rows @ fit.x < 0, -1]
    print(f"Weights {fit.x[:-1].round(1).tolist()} and bias {fit.x[-1]:.1f}")
    print(f"Of {len(rows)} pairs, {np.sum(wrong > 0)} are wrongly joined and {np.sum(wrong < 0)} wrongly kept apart")
