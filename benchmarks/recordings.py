"""One-microphone separation of recordings that the scoreboard lacks. Needs the `eval` extra.

    python benchmarks/recordings.py talkers SPEECH --count 3
    python benchmarks/recordings.py interview SPEECH --minutes 10
    python benchmarks/recordings.py memory SPEECH --minutes 4 40

SPEECH holds a folder for each talker, with 16 kHz FLAC files in its `train` and `test` folders.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import soundfile
import soxr
from scipy.signal import fftconvolve, lfilter

import speech

RATE = 16_000
PAIRS = [("grid1", "bdl"), ("bdl", "slt"), ("slt", "kathleen")]
SOLOS = [(10, 65), (120, 190)]  # seconds in which each talker of an interview speaks alone
OVERLAP = 0.1  # of the time in which anyone speaks
RT60, DISTANCES, NOISE_DB = 0.3, (0.5, 1.0), -30


def files_of(folder: Path, split: str) -> list[Path]:
    return sorted((folder / split).glob("*.flac"))


def talkers(args: argparse.Namespace) -> None:
    """Every set of so many talkers, on their first test utterances at equal level."""
    folders = sorted(path.parent for path in args.speech.glob("*/train"))
    enrolled = {folder: speech.enroll(folder / "train") for folder in folders} if args.method is None else {}
    rows = []
    for group in list(itertools.combinations(folders, args.count))[: args.sets]:
        if args.method is None:
            known = {"speakers": [enrolled[folder] for folder in group]}
        else:
            known = {
                "model": speech.train([own / "train" for own in group], method=args.method, mixtures=args.training)
            }
        scores = []
        for files in zip(*(files_of(folder, "test")[: args.mixtures] for folder in group), strict=True):
            signals = [soundfile.read(path)[0] for path in files]
            sources = np.stack([own[: min(map(len, signals))] for own in signals])
            mixture = (sources := 0.05 * sources / sources.std(axis=1, keepdims=True)).sum(axis=0)
            for _ in range(1 if scores else 2):  # the first call compiles
                start = time.perf_counter()
                estimates = speech.separate(mixture, sample_rate=RATE, **known).sources
                seconds = time.perf_counter() - start
            gains = [
                speech.sdr(own, out) - speech.sdr(own, mixture) for own, out in zip(sources, estimates, strict=True)
            ]
            scores.append((np.mean(gains), seconds * RATE / len(mixture)))
        rows.append(np.mean(scores, axis=0))
        print("+".join(folder.name for folder in group), "SDR gain {:.2f} dB, RTF {:.2f}".format(*rows[-1]), flush=True)
    print("Mean: SDR gain {:.2f} dB, RTF {:.2f}".format(*np.mean(rows, axis=0)))


class Interview(NamedTuple):
    mixture: np.ndarray
    images: np.ndarray  # (2, samples): each talker at the microphone
    speaking: np.ndarray  # (2, samples)


def utterances(folder: Path, rng: np.random.Generator) -> "itertools.cycle[np.ndarray]":
    """Cut to the words, and repeated only once all have been used."""

    def trimmed(path: Path) -> np.ndarray:
        samples = soundfile.read(path, dtype="float32")[0]
        powers = np.convolve(samples**2, np.ones(320) / 320, "same")
        loud = np.flatnonzero(powers > samples.var() / 300)
        return samples[loud[0] : loud[-1]] / samples.std()

    return itertools.cycle(map(trimmed, rng.permutation(files_of(folder, "train"))))


def conversation(folders: list[Path], length: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Turns of one to four sentences. A turn starts early whenever the overlap so far is short of its share."""
    sentences, tracks = [utterances(folder, rng) for folder in folders], np.zeros((2, length), np.float32)
    speaking, now, overlap, talker, free = np.zeros((2, length), bool), RATE, 0, 0, [0, 0]
    while now < length:
        solo_start, solo_end = (own * RATE for own in SOLOS[talker])
        other_start, other_end = (own * RATE for own in SOLOS[1 - talker])
        for count in itertools.count(rng.integers(4), -1):
            if other_start - 6 * RATE < now < other_end:
                break
            sentence = next(sentences[talker])[: max(length - now, 0)]
            tracks[talker, now : now + len(sentence)], speaking[talker, now : now + len(sentence)] = sentence, True
            free[talker] = now = now + len(sentence) + int(rng.uniform(0.1, 0.4) * RATE)
            if count <= 0 and not solo_start - 6 * RATE < now < solo_end + 3 * RATE:
                break
        talker, counted = 1 - talker, now - sum(np.clip(now, a * RATE, b * RATE) - a * RATE for a, b in SOLOS)
        if overlap < OVERLAP * counted:
            now = max(now - int(rng.uniform(0.8, 2.2) * RATE), free[talker])
            overlap += speaking[1 - talker, now:].sum()
    return tracks, speaking


def interview_of(folders: list[Path], minutes: float, seed: int, noise_db: float = NOISE_DB) -> Interview:
    import pyroomacoustics

    rng, length = np.random.default_rng(seed), int(minutes * 60 * RATE)
    size, angles = rng.uniform([4.0, 3.5, 2.5], [6.0, 5.0, 3.0]), rng.uniform(0, 2 * np.pi, 2)
    absorption, order = pyroomacoustics.inverse_sabine(RT60, size)
    room = pyroomacoustics.ShoeBox(size, RATE, materials=pyroomacoustics.Material(absorption), max_order=order)
    microphone = np.array([*(size[:2] / 2 + rng.uniform(-0.3, 0.3, 2)), 0.8])
    for angle, distance in zip(angles, rng.permutation(DISTANCES), strict=True):
        room.add_source(microphone + np.array([distance * np.cos(angle), distance * np.sin(angle), 0.4]))
    room.add_microphone(microphone)
    room.compute_rir()
    tracks, speaking = conversation(folders, length, rng)
    images = np.stack([fftconvolve(own, rir)[:length] for own, rir in zip(tracks, room.rir[0], strict=True)])
    images *= 0.05 / images.sum(axis=0).std()
    noise = lfilter([1], [1, -0.9], rng.normal(size=length))
    return Interview(images.sum(axis=0) + 0.05 * 10 ** (noise_db / 20) * noise / noise.std(), images, speaking)


def scores_of(talk: Interview, result: speech.Separation) -> list[float]:
    """The columns of `interview`, outside the enrolment segments. The first two are those of the worse talker."""
    scored = np.ones(len(talk.mixture), bool)
    for start, end in SOLOS:
        scored[start * RATE : end * RATE] = False
    solos, both = talk.speaking & ~talk.speaking[::-1] & scored, talk.speaking.all(axis=0) & scored
    outputs, found = result.sources, np.zeros_like(talk.speaking)
    alone = [speech.sdr(talk.images[k, own], outputs[k, own]) for k, own in enumerate(solos)]
    leaks = [20 * np.log10(outputs[k, own].std() / outputs[1 - k, own].std()) for k, own in enumerate(solos)]
    gains = [
        speech.sdr(image[both], output[both]) - speech.sdr(image[both], talk.mixture[both])
        for image, output in zip(talk.images, outputs, strict=True)
    ]
    for turn in result.turns:
        found[turn.talker, round(turn.start * RATE) : round(turn.end * RATE)] = True
    # As is usual, a quarter of a second on each side of a true boundary is not scored.
    clear = scored.copy()
    for edge in np.flatnonzero(np.diff(talk.speaking).any(axis=0)):
        clear[max(edge - RATE // 4, 0) : edge + RATE // 4] = False
    error = (found != talk.speaking)[:, clear].sum() / talk.speaking[:, clear].sum()
    return [
        min(alone),
        min(leaks),
        np.mean(gains),
        100 * error,
        100 * both.sum() / talk.speaking[:, scored].any(0).sum(),
    ]


def interview(args: argparse.Namespace) -> None:
    print("Pair | alone: SDR | alone: other is down | overlap: SDR gain | turns: error % | overlap % | RTF")
    for number, pair in enumerate(PAIRS):
        talk = interview_of([args.speech / name for name in pair], args.minutes, args.seed + number)
        speakers = [speech.enroll(talk.mixture, sample_rate=RATE, segments=[solo]) for solo in SOLOS]
        start = time.perf_counter()
        result = speech.separate(talk.mixture, sample_rate=RATE, speakers=speakers)
        rtf = (time.perf_counter() - start) / (60 * args.minutes)
        print("+".join(pair), *(f"{own:.1f}" for own in scores_of(talk, result)), f"{rtf:.2f}", sep=" | ", flush=True)


def write_m4a(path: Path, samples: np.ndarray, repeats: int) -> None:
    """Stereo at 48 kHz."""
    wide = soxr.resample(samples.astype(np.float32), RATE, 48_000)
    with av.open(str(path), "w", format="ipod") as container:
        stream = container.add_stream("aac", rate=48_000, layout="stereo")
        for number in range(repeats):
            frame = av.AudioFrame.from_ndarray(np.stack([wide, wide]), format="fltp", layout="stereo")
            frame.sample_rate, frame.pts = 48_000, number * len(wide)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def memory(args: argparse.Namespace) -> None:
    """The whole command, enrolment included, on a four-minute interview that is repeated."""
    talk = interview_of([args.speech / name for name in PAIRS[1]], 4, args.seed)
    speakers = [f"--speaker={name}={start}-{end}" for name, (start, end) in zip("AB", SOLOS, strict=True)]
    # A child starts with its parent's peak, so a small process stands between.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    for minutes in args.minutes:
        with tempfile.TemporaryDirectory() as folder:
            write_m4a(Path(folder, "talk.m4a"), talk.mixture, minutes // 4)
            command = [os.fspath(Path(sys.executable).with_name("speech")), "separate", "talk.m4a", *speakers]
            start = time.perf_counter()
            peak = int(subprocess.check_output([sys.executable, "-c", measure, *command], cwd=folder))
            rtf = (time.perf_counter() - start) / (60 * minutes)
        print(f"{minutes} minutes: peak {peak * 1024 / 1e9:.2f} GB, RTF {rtf:.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    group = parser.add_subparsers(required=True)
    commands = {run: group.add_parser(run.__name__) for run in (talkers, interview, memory)}
    for run, command in commands.items():
        command.add_argument("speech", type=Path)
        command.set_defaults(run=run)
    commands[talkers].add_argument("--count", type=int, default=3)
    commands[talkers].add_argument("--sets", type=int, help="use only so many sets of talkers")
    commands[talkers].add_argument("--mixtures", type=int, default=10)
    commands[talkers].add_argument("--method", help="train this model, in place of enrolling")
    commands[talkers].add_argument("--training", type=int, help="its number of mixtures")
    commands[interview].add_argument("--minutes", type=float, default=10)
    commands[memory].add_argument("--minutes", type=int, nargs="+", default=[4, 40], help="multiples of 4")
    for run in (interview, memory):
        commands[run].add_argument("--seed", type=int, default=100)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
