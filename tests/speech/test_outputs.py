"""No output replaces an input, and no run leaves rubbish for long."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import speech
from pgm.support import drafts_of

RATE = 16000


@pytest.fixture
def recordings(command, voice_audio, mixture):
    """ann.wav, bob.wav and mix.wav, which must be the same after the test."""
    for name, audio in zip(("ann", "bob", "mix"), [*(own[: 3 * RATE] for own in voice_audio), mixture], strict=True):
        soundfile.write(f"{name}.wav", audio, RATE)
    before = {path: path.read_bytes() for path in Path.cwd().iterdir()}
    yield
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize("overwrite", ["", "--overwrite"])
@pytest.mark.parametrize(
    "arguments",
    [
        "separate mix.wav -s ann=ann.wav -s bob=bob.wav -o .",
        "separate mix.wav -s bob=ann.wav -s ann=bob.wav -o here",
        "separate mix.wav -s mix=ann.wav -o .",
        "separate mix.wav -s bob=ann.wav --noise bob.wav -o .",
        "separate mix.wav -s ann=. -o .",
        "separate mix.wav day/here.wav -s ann=ann.wav -o .",
        "enroll ann.wav -o ann.wav",
        "train ann.wav bob.wav -o bob.wav",
    ],
)
def test_no_command_replaces_an_input(command, recordings, arguments, overwrite):
    Path("here").symlink_to(".")
    Path("day").mkdir()
    Path("day/here.wav").symlink_to("../mix.wav")
    code, _, errors = command(f"{arguments} {overwrite}")
    assert code == 1 and "would replace the input" in errors and "--overwrite" not in errors


def test_a_model_file_remembers_its_recordings(command, recordings):
    command("enroll ann.wav")
    assert "would replace the input" in command("separate mix.wav -s ann.npz -o . --overwrite")[2]


def test_no_call_replaces_an_input(recordings):
    speakers = [speech.enroll(name) for name in ("ann.wav", "bob.wav")]
    Path("mixtures").symlink_to(".")
    Path("ann+bob.wav").hardlink_to("mix.wav")
    for call in (
        lambda: speech.separate("mix.wav", speakers=speakers, output=".", overwrite=True),
        lambda: speech.separate("mix.wav", speakers=speakers).save(".", overwrite=True),
        lambda: speech.mix(["ann.wav", "bob.wav"], noise="ann+bob.wav").save(".", overwrite=True),
        lambda: speakers[0].save("ann.wav", overwrite=True),
    ):
        with pytest.raises(speech.OutputError, match="would replace the input"):
            call()


def test_one_recording_of_a_batch_is_not_replaced_by_anothers_result(recordings, voices):
    Path("mix").mkdir()
    Path("mix/john.wav").hardlink_to("ann.wav")
    with pytest.raises(speech.OutputError, match="would replace the input"):
        speech.separate_all(["mix.wav", "mix/john.wav"], speakers=voices, output=".", overwrite=True, n_jobs=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--inference best", "unknown inference"),
        ("--reconstruction map --leave-one-out", "joint path"),
        ("--gain 0", "2 levels"),
        ("--candidates some", "candidates"),
        ("--latency 1", "for blind separation"),
        ("--talkers 1", "does not match"),
        ("--talkers 3 --gain 0 --gain 0", "needs every talker enrolled"),
        ("--preset best", "unknown preset"),
        ("--likelihood-weight 0", "above 0"),
        ("--noise 0-1 --no-adapt", "adapt=False forbids"),
        ("--noise 1:00-1:05", "lies outside"),
        ("--start 5:00", "lies outside"),
        ("--jobs 0", "number of workers"),
        ("-s cy=missing.wav", "missing.wav does not exist"),
        ("-s cy=0:30-0:40", "lies outside"),
        ("ann.wav --inference best", "unknown inference"),
    ],
)
def test_the_command_checks_its_options_before_it_enrols(command, recordings, monkeypatch, options, message):
    monkeypatch.setattr(speech, "enroll", lambda *_, **__: pytest.fail("it enrolled"))
    code, _, errors = command(f"separate mix.wav -s ann=ann.wav -s bob=bob.wav {options}")
    assert code == 1 and message in errors


HOLD_A_DRAFT = """
import sys, pathlib, pgm.support
with pgm.support.drafts_of([pathlib.Path(sys.argv[1])]):
    print(flush=True)
    input()
"""


def test_a_killed_runs_drafts_are_removed_and_a_live_ones_are_not(tmp_path):
    result = speech.Separation(np.zeros((1, 9), np.float32), RATE, ("a",))
    with subprocess.Popen([sys.executable, "-c", HOLD_A_DRAFT, tmp_path / "b"], stdin=-1, stdout=-1) as run:
        run.stdout.readline()
        result.save(tmp_path)
        assert len(list(tmp_path.glob(".*"))) == 1
        run.kill()
    with drafts_of([tmp_path / "c"]):
        result.save(tmp_path, overwrite=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.wav", "c"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_names_need_not_be_utf_8(recordings, voices, mixture):
    name = os.fsdecode(b"caf\xe9")
    Path(f"{name}.wav").hardlink_to("mix.wav")
    voices[0].save("john.npz")
    arguments = ["separate", f"{name}.wav", "-s", "john.npz", "-o", name, "--report", "--no-adapt", "--talkers=1"]
    start = [sys.executable, "-c", "from speech.cli import main; main()"]
    printed = subprocess.check_output([*start, *arguments], env=os.environ | {"PYTHONIOENCODING": "utf-8:strict"})
    assert printed == b"caf\xe9/john.wav\n"
    assert len(soundfile.read(printed.strip())[0]) == len(mixture) and Path(name, "report.html").exists()
