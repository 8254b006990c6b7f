import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import speech
from speech import cli, demo

SHARED_SPEECH = Path(__file__).resolve().parents[3] / "shared" / "data" / "speech"
RATE = 16000


@pytest.fixture(scope="session")
def voice_audio():
    """A minute of each synthetic voice."""
    return [soundfile.read(demo.AUDIO / f"{voice}-enrolment.ogg", frames=60 * RATE)[0] for voice in demo.VOICES]


@pytest.fixture(scope="session")
def voices(voice_audio):
    """Small models of the synthetic voices."""
    return [
        speech.enroll(audio, sample_rate=RATE, name=name, states=48)
        for audio, name in zip(voice_audio, demo.VOICES, strict=True)
    ]


@pytest.fixture(scope="session")
def sources():
    return demo.clean_sources()[:, : 2 * RATE]


@pytest.fixture(scope="session")
def mixture(sources):
    return sources.sum(axis=0)


@pytest.fixture(scope="session")
def mean_sdr():
    return lambda references, estimates: np.mean(
        [speech.sdr(*pair) for pair in zip(references, estimates, strict=True)]
    )


@pytest.fixture(scope="session")
def encode_m4a():
    import av

    def encode(path, samples, rate):
        channels = np.ascontiguousarray(np.atleast_2d(samples.T), np.float32)
        layout = "mono" if len(channels) == 1 else "stereo"
        with path.open("wb") as file, av.open(file, "w", format="ipod") as container:
            stream = container.add_stream("aac", rate=rate, layout=layout)
            frame = av.AudioFrame.from_ndarray(channels, format="fltp", layout=layout)
            frame.sample_rate, frame.pts = rate, 0
            container.mux([*stream.encode(frame), *stream.encode(None)])

    return encode


@pytest.fixture(scope="session")
def real_speech():
    if not SHARED_SPEECH.is_dir():
        pytest.skip("needs the recorded speech in ../shared/data/speech")
    return SHARED_SPEECH


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `speech ...` in an empty folder, and returns its exit code, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["speech", *arguments.split()])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return stopped.value.code, *capsys.readouterr()

    return run
