"""Count the 2D-HMM's transitions in simulated rooms, and write them into the package. Needs the `eval` extra.

    python scripts/train_transitions.py SPEECH

SPEECH is as for simulate_rooms.py. Each slot is labelled with its strongest part at microphone 0, noise included.
The talkers are interchangeable and a pair of slots has no order, so five shares fix both tables.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from simulate_rooms import RATE, simulate

from speech.audio.stft import Stft, stft_for
from speech.presets import PRESETS
from speech.spatial.grid import TRAINED

ARRAY_FOR_TALKERS = {2: "wide", 3: "tetra", 4: "ring"}
REVERBERATION_MS = (0, 200, 400, 600)
SCENES_EACH, SECONDS, SEED = 3, 8.0, 100


def owners(mixture: np.ndarray, images: np.ndarray, stft: Stft) -> np.ndarray:
    """(T, F) states."""
    return np.abs(stft.transform(np.vstack([mixture[:, 0] - images.sum(axis=0), images]))).argmax(axis=0)


def changes(first: np.ndarray, second: np.ndarray) -> dict[str, float]:
    differ, noisy = first != second, (first == 0) | (second == 0)
    return {"with_noise": np.mean(differ & noisy).round(4), "between_talkers": np.mean(differ & ~noisy).round(4)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("speech", type=Path)
    speech, shares = parser.parse_args().speech, {name: {} for name in PRESETS}
    for talkers, array in ARRAY_FOR_TALKERS.items():
        conditions = [f"{array}_rt{ms:03}" for ms in REVERBERATION_MS]
        scenes = [simulate(speech, name, SECONDS, [SEED, n]) for name in conditions for n in range(SCENES_EACH)]
        for name, preset in PRESETS.items():
            stft = stft_for(RATE, preset.hop_seconds, preset.overlap)
            states = np.array([owners(mixture, images, stft)[:, :: preset.stride] for mixture, images, _ in scenes])
            shares[name][talkers] = {
                "noise": np.mean(states == 0).round(4),
                "time": changes(states[:, :-1], states[:, 1:]),
                "frequency": changes(states[..., :-1], states[..., 1:]),
            }
    TRAINED.write_text(json.dumps(shares, indent=1) + "\n")


if __name__ == "__main__":
    main()
