"""Simulate talkers in rooms, for training and tuning the array models. Needs the `eval` extra.

    python scripts/simulate_rooms.py SPEECH OUTPUT tetra_rt200 wide_rt600 --count 6

SPEECH holds a folder for each talker, with 16 kHz FLAC files in its `train` folder. Each scene becomes a folder
CONDITION_NUMBER with mix.flac, each talker's image at microphone 0 (src*.flac), and scene.json. A condition is an
array, a reverberation time in ms, and optionally `_turns` for a conversation in place of talkers who never stop.
"""

import argparse
import json
import zlib
from pathlib import Path

import numpy as np
import pyroomacoustics
import soundfile
from rooms import TETRAHEDRON, angles_apart, circle, line
from scipy.signal import fftconvolve
from scipy.spatial.distance import pdist

RATE = 16_000
LEAD_IN_SECONDS = 0.5
FAN_DB, HISS_DB = -10, -20  # against the talkers' mean power
LEAST_ANGLE = np.radians(40)
TURN_OVERLAP = 0.2


# The microphones in metres, the number of talkers, and the spread of the microphones' gains in dB.
ARRAYS = {
    "tetra": (TETRAHEDRON, 3, 0),
    "wide": (circle(6, 0.2), 2, 0),
    "pair": (line(2, 0.15), 2, 2),
    "crowdedpair": (line(2, 0.08), 3, 2),
    "line": (line(4, 0.08), 3, 2),
    "ring": (circle(8, 0.1), 4, 2),
    "table": (circle(4, 1.0), 3, 4),
}


def dry_speech(folders: list[Path], length: int, turns: bool, rng: np.random.Generator) -> np.ndarray:
    files = [sorted((folder / "train").glob("*.flac")) for folder in folders]
    tracks, ends = np.zeros((len(folders), length)), np.full(len(folders), int(LEAD_IN_SECONDS * RATE))
    while ends.min() < length:
        talker = ends.argmin()
        for _ in range(rng.integers(1, 4)):
            utterance = soundfile.read(files[talker][rng.integers(len(files[talker]))])[0]
            room = tracks[talker, ends[talker] :][: len(utterance)]
            room += utterance[: len(room)] / utterance.std()
            ends[talker] += len(utterance)
        if turns:
            ends = np.maximum(ends, ends[talker] - int(TURN_OVERLAP * len(utterance)))
            ends += rng.integers(RATE // 10, size=len(ends))
    return tracks


def fan_noise(length: int, rng: np.random.Generator) -> np.ndarray:
    """Noise that falls with frequency, and the hum of the blades."""
    frequencies = np.fft.rfftfreq(length, 1 / RATE)
    slope = (1 + frequencies / rng.uniform(200, 2000)) ** -rng.uniform(0.5, 1.2)
    rush = np.fft.irfft(np.fft.rfft(rng.normal(size=length)) * slope, length)
    phases = 2 * np.pi * rng.uniform(90, 240) * np.arange(length) / RATE
    return rush / rush.std() + sum(
        rng.uniform(0, 0.5) / n * np.sin(n * phases + rng.uniform(0, 7)) for n in range(1, 6)
    )


def simulate(speech: Path, condition: str, seconds: float, seed: list[int]) -> tuple[np.ndarray, np.ndarray, dict]:
    """The (samples, microphones) mixture, the (talkers, samples) images at microphone 0, and a description."""
    array, reverberation, *turns = condition.split("_")
    (layout, talkers, gain_spread), rt60 = ARRAYS[array], int(reverberation.removeprefix("rt")) / 1000
    rng, length = np.random.default_rng([zlib.crc32(condition.encode()), *seed]), int(seconds * RATE)
    size = rng.uniform([5.0, 4.5, 2.6], [7.0, 6.0, 3.2])
    centre = np.array([*(size[:2] / 2 + rng.uniform(-0.3, 0.3, 2)), 1.3])
    angles = np.append(angles_apart(talkers, not layout[:, 1].any(), LEAST_ANGLE, rng), rng.uniform(0, 2 * np.pi))
    distances = np.append(rng.uniform(0.8, 1.3, talkers), 1.7)
    places = centre + np.column_stack(
        [distances * np.cos(angles), distances * np.sin(angles), rng.uniform(0, 0.3, talkers + 1)]
    )
    absorption, order = pyroomacoustics.inverse_sabine(rt60, size) if rt60 else (1.0, 0)
    room = pyroomacoustics.ShoeBox(size, RATE, materials=pyroomacoustics.Material(absorption), max_order=order)
    for place in places:
        room.add_source(place)
    room.add_microphone_array((centre + layout).T)
    room.compute_rir()

    folders = rng.permutation(sorted(path.parent for path in speech.glob("*/train")))[:talkers]
    dry = [*dry_speech(list(folders), length, bool(turns), rng), fan_noise(length, rng)]
    images = np.array([[fftconvolve(own, rirs[k])[:length] for rirs in room.rir] for k, own in enumerate(dry)])
    images /= images.std(axis=(1, 2), keepdims=True) + 1e-12
    hiss = rng.normal(size=images.shape[1:]) * 10 ** (HISS_DB / 20)
    mixture = images[:-1].sum(axis=0) + images[-1] * 10 ** (FAN_DB / 20) + hiss
    gains = 10 ** (rng.uniform(-gain_spread, gain_spread, (len(layout), 1)) / 20)
    gains *= 0.7 / np.abs(gains * mixture).max()
    return (gains * mixture).T, gains[0] * images[:-1, 0], {"rt60": rt60, "d_max": pdist(layout).max()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("speech", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("conditions", nargs="+", help=f"such as tetra_rt400; the arrays are {', '.join(ARRAYS)}")
    parser.add_argument("--count", type=int, default=3, help="scenes for each condition")
    parser.add_argument("--seconds", type=float, default=8.0)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    for condition in args.conditions:
        for number in range(args.count):
            mixture, images, description = simulate(args.speech, condition, args.seconds, [args.seed, number])
            folder = args.output / f"{condition}_{number}"
            folder.mkdir(parents=True)
            soundfile.write(folder / "mix.flac", mixture, RATE)
            for talker, image in enumerate(images):
                soundfile.write(folder / f"src{talker}.flac", image, RATE)
            (folder / "scene.json").write_text(json.dumps(description))


if __name__ == "__main__":
    main()
