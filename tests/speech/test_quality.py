"""Guards on the quality of separation under default settings, which need only the demo's audio."""

import re
from pathlib import Path

import numpy as np
import pytest
import soundfile

import speech
from speech import demo

RATE = 16000


def snr(clean, estimates):
    """It forgives no wrong level, delay or colouring."""
    return np.mean(10 * np.log10(np.square(clean).sum(axis=1) / np.square(clean - estimates).sum(axis=1)))


@pytest.fixture(scope="module")
def speakers():
    return [speech.enroll(demo.AUDIO / f"{voice}-enrolment.ogg", name=voice) for voice in demo.VOICES]


@pytest.fixture(scope="module")
def clean():
    return demo.clean_sources()


@pytest.fixture(scope="module")
def run(speakers):
    return lambda mixture: speech.separate(mixture, sample_rate=RATE, speakers=speakers)


@pytest.fixture(scope="module")
def usual(run, clean):
    return snr(clean, run(clean.sum(axis=0)).sources)


def test_the_demo_separates_and_renews_only_its_own_folder(command):
    Path("speech-demo").mkdir()
    Path("speech-demo/john.wav").write_text("from an earlier run")
    assert "already exists" in command("demo -o speech-demo")[2]
    code, output, _ = command("demo")
    assert code == 0
    printed = [float(db) for db in re.findall(r"SDR (\S+) dB", output)]
    written = [soundfile.read(f"speech-demo/{voice}.wav")[0] for voice in demo.VOICES]
    assert printed == pytest.approx(list(map(speech.sdr, demo.conversation(), written)), abs=0.051)
    assert min(printed) > 8
    assert "from 0.0 dB in the mixture" in output
    assert speech.load("speech-demo/john.npz").name == "john"


def test_the_outputs_keep_the_talkers_levels(usual):
    assert usual > 9


def test_unequal_talkers_in_hiss_through_a_dull_channel(run, clean):
    dull = (clean + np.roll(clean, 1, axis=1)) * [[1], [0.5]]
    hiss = np.random.default_rng(0).normal(size=clean.shape[1]) * dull.std() / 10
    assert snr(dull, run(dull.sum(axis=0) + hiss).sources) > 8


@pytest.mark.parametrize(("db", "start", "end"), [(20, 0.5, 1), (-20, 0.6, 1), (30, 0.4, 0.6)])
def test_a_step_in_the_level_costs_little_and_shows_in_the_levels(run, clean, usual, db, start, end):
    position = np.linspace(0, 1, clean.shape[1], endpoint=False)
    gains = 10 ** (db / 20 * ((start < position) & (position < end)))
    out = run(clean.sum(axis=0) * gains)
    # The frames that lie across a step smear the loud side into the quiet one.
    clear = np.abs(position[:, None] - [start, end]).min(axis=1) * clean.shape[1] > 1024
    assert snr(clean[:, clear], (out.sources / gains)[:, clear]) > usual - 1
    second = int((start + end) / 2 * clean.shape[1] / RATE)
    assert out.levels[:, second] - out.levels[:, 0] == pytest.approx(db, abs=4.1)  # the levels are 4 dB apart
