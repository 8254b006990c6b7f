import json
import sys
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from scipy.stats import norm

import pgm
import speech
from speech import cli
from speech.audio.mfcc import mfcc
from speech.models.dcrf import dcrf
from speech.training import empirical
from speech.training.mixtures import LabelledSpeech, Mixtures

RATE = 16000
separate = partial(speech.separate, sample_rate=RATE)


@pytest.fixture(scope="module")
def trained(voice_audio):
    audio = [own[: 30 * RATE] for own in voice_audio]
    return cache(partial(speech.train, audio, sample_rate=RATE, states=12, mixtures=24, names=["ann", "bob"]))


@pytest.fixture(scope="module")
def frames(voices, mixture):
    return voices[0].front_end.analyse(mixture / mixture.std())[:40]


CASES = [
    {"method": "dcrf"},
    {"method": "jointcrf", "features": "mfcc"},
    {"method": "fhmm-gmm"},
    {"method": "dcrf", "preset": "paper", "epochs": 3},
    {"method": "dcrf", "preset": "paper", "epochs": 3, "features": "mfcc"},
    {"method": "jointcrf", "preset": "paper", "epochs": 6, "mixtures": 48, "features": "mag"},
    {"method": "jointcrf", "preset": "paper", "epochs": 8, "optimizer": "lbfgs", "margin": 0},
    {"method": "fhmm-gmm", "preset": "paper"},
]


@pytest.mark.filterwarnings("ignore:this model cannot adapt")
@pytest.mark.parametrize("options", CASES, ids=lambda options: " ".join(map(str, options.values())))
def test_every_method_separates_and_survives_its_file(trained, options, sources, mixture, mean_sdr, tmp_path):
    model = trained(**options)
    out = separate(mixture, model=model)
    assert out.names == ("ann", "bob")
    assert mean_sdr(sources, out.sources) > mean_sdr(sources, [mixture, mixture]) + 2
    loaded = speech.load(model.save(tmp_path / "pair.npz"))
    np.testing.assert_array_equal(separate(mixture, model=loaded).sources, out.sources)
    narrow = speech.separate(soxr.resample(mixture, RATE, 8000), sample_rate=8000, model=loaded)
    assert np.isfinite(narrow.sources).all() and narrow.sources.any()


def test_the_default_dcrf_starts_as_the_factorial_hmm(voices, frames):
    gains = np.array([0, -0.3])
    graph = dcrf(frames, voices, gains, "trans", {}, boosted=True)
    learned = [(graph.potential(group), group.cardinalities) for group in graph.groups]
    weights = {own.name: np.full(own.weight_shape(shape), own.initial) for own, shape in learned}
    found, expected = pgm.infer(graph, weights=weights), pgm.infer(speech.factorial_hmm(frames, voices, gains))
    np.testing.assert_allclose(found.marginal("talker1"), expected.marginal("talker1"), atol=1e-5)


def test_kernel_and_sigmoid_features_are_the_gaussians_pdf_and_cdf(voices, frames):
    (potential,), speaker = speech.state_features("trans", frames[:, :100], voices, np.array([0, 0.5]), 1), voices[1]
    rng, every, sizes = np.random.default_rng(0), np.arange(len(frames)), (speaker.states,)
    states = rng.integers(speaker.states, size=(len(frames), 5))
    gaussians, y = (
        norm(speaker.means[states, :100] + 0.5, np.sqrt(speaker.variances[states, :100])),
        frames[:, None, :100],
    )
    plain = np.stack([gaussians.pdf(y), gaussians.cdf(y) - 0.5], axis=2)
    expected = np.zeros((*states.shape, 2, speaker.means.shape[1]))
    expected[..., :100] = plain - 0.75 * plain.mean(-1, keepdims=True)
    expected = expected.reshape(*states.shape, -1)

    weights = rng.normal(size=potential.weight_shape(sizes)) / 15
    found = potential.bind(weights, sizes).log_values(every, [states])
    np.testing.assert_allclose(found, (expected * weights[states]).sum(-1), atol=2e-5)

    beliefs = rng.choice([-1, 1], states.shape) * 10 ** rng.uniform(-12, 0, states.shape)
    gradient, summed = np.ones((2, *weights.shape))
    potential.add_gradient(weights, pgm.FactorBeliefs(every, [states], sizes, beliefs), gradient)
    np.add.at(summed, states, beliefs[..., None] * expected)
    np.testing.assert_allclose(gradient, summed, atol=2e-5)


def test_state_features_refuse_variables_that_are_not_their_talkers(voices, frames):
    (potential,), states = speech.state_features("trans", frames, voices, np.zeros(2), 0), voices[0].states
    for size, length in ((states + 1, len(frames)), (states, len(frames) + 1)):
        g = pgm.FactorGraph()
        with pytest.raises(pgm.ModelError, match="one talker's variables"):
            g.factor(g.variable("a", size, shape=length), potential=potential)


def test_a_rising_level_moves_only_c0(voices, frames):
    ramp = 5 + 0.1 * np.arange(20)[:, None]
    found = mfcc(frames[20] + ramp, voices[0].front_end)
    expected = np.zeros(26)
    expected[0] = 0.2 * np.sqrt(26)  # twice the log magnitude, through an orthonormal DCT of 26 filters
    np.testing.assert_allclose(found[10, 13:], expected, atol=1e-3)


def test_mixtures_line_up_with_their_labels(voices, voice_audio):
    clean = [LabelledSpeech.decoded(own, [x / x.std()]) for own, x in zip(voices, voice_audio, strict=True)]
    mixtures = Mixtures(voices, clean, 6, (0,))
    for number, frames in enumerate(mixtures):
        means = np.stack([own.means[states] for own, states in zip(voices, mixtures.states(number), strict=True)])
        errors = [np.mean((np.roll(means.max(0), shift, 0) - frames) ** 2) for shift in (-1, 0, 1)]
        assert np.argmin(errors) == 1
        loud = frames > 0
        assert np.mean((mixtures.shares(number).argmax(0) == means.argmax(0))[loud]) > 0.8


@pytest.mark.parametrize("falls_back", [False, True])
def test_the_empirical_interaction(voices, voice_audio, frames, falls_back, monkeypatch):
    monkeypatch.setattr(empirical, "LEAST_FRAMES", 4)
    clean = [LabelledSpeech.decoded(own, [x / x.std()]) for own, x in zip(voices, voice_audio, strict=True)]
    mixtures = Mixtures(voices, clean, 10, (0,))
    statistics = empirical.pair_statistics(mixtures, falls_back, False)
    graph = empirical.EmpiricalHMM(statistics, falls_back, 0.5)(frames, voices, np.zeros(2))
    seen = np.concatenate(list(mixtures))
    a, b = np.concatenate([mixtures.states(number) for number in range(10)], axis=1)
    counts = np.zeros((48, 48))
    np.add.at(counts, (a, b), 1)

    def log_value(potential, pair):
        return potential.log_values(np.array([7]), [np.array([[state]]) for state in pair]).item()

    ours, common, unseen = (
        graph.potential(graph.group("mixture")),
        divmod(counts.argmax(), 48),
        divmod(counts.argmin(), 48),
    )
    spread = np.sqrt(statistics["variances"][statistics["pairs"][common]])
    expected = norm(seen[(a == common[0]) & (b == common[1])].mean(0), spread).logpdf(frames[7]).sum()
    assert log_value(ours, common) == pytest.approx(0.5 * expected, rel=1e-3)
    whole = 0.5 * norm(seen.mean(0), np.sqrt(seen.var(0) + 0.01)).logpdf(frames[7]).sum()
    rare = log_value(speech.MixMax(frames, voices, 0.0, 0.5), unseen) if falls_back else whole
    assert log_value(ours, unseen) == pytest.approx(rare, rel=1e-3)


def own_graph(frames, speakers, gains):
    g = speech.factorial_hmm(frames, speakers, gains)
    g.factor("talker0", "talker1", potential=pgm.Linear("loudness", frames.mean(1, keepdims=True)))
    return g


def test_a_researchers_own_graph(trained, sources, mixture, mean_sdr, tmp_path):
    model = trained(method=own_graph, candidates=6)
    assert model.weights["loudness"].shape == (1, 12, 12) and model.weights["loudness"].any()
    with pytest.raises(speech.ModelError, match="graph="):
        speech.load(model.save(tmp_path / "own.npz"))
    assert mean_sdr(sources, separate(mixture, model=speech.load(tmp_path / "own.npz", graph=own_graph)).sources) > 4


def test_workers_change_no_weight(trained):
    for name, weights in trained(method="dcrf").weights.items():
        np.testing.assert_array_equal(trained(method="dcrf", n_jobs=1).weights[name], weights)


def test_the_calibrated_mask_lowers_the_error(trained, voice_audio):
    clean = np.stack([own[40 * RATE : 50 * RATE] / own.std() for own in voice_audio])
    errors = [
        np.sum((separate(clean.sum(0), model=trained(method="dcrf"), reconstruction=own).sources - clean) ** 2)
        for own in (None, "blend")
    ]
    assert errors[0] < errors[1]


@pytest.mark.parametrize(("method", "sdr_when_saved"), [("dcrf", 5.31), ("jointcrf-paper", 2.59), ("fhmm-gmm", 4.97)])
def test_files_of_format_version_1_still_open(method, sdr_when_saved, sources, mixture, mean_sdr):
    model = speech.load(Path(__file__).with_name(f"{method}-version-1.npz"))
    assert mean_sdr(sources, separate(mixture, model=model, adapt=False).sources) == pytest.approx(
        sdr_when_saved, abs=0.1
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "crf"}, "unknown method"),
        ({"features": "raw"}, "unknown features"),
        ({"method": "fhmm-gmm", "margin": 1}, "margin does not apply"),
        ({"method": own_graph, "features": "mag"}, "features does not apply"),
        ({"optimizer": "adam"}, "unknown optimizer"),
        ({"inference": "prior"}, "cannot train"),
        ({"margin": -1}, "at least 0"),
        ({"epochs": 0}, "epochs must be"),
        ({"names": ["one"]}, "two talkers"),
        ({"names": np.array(["ann", "bob"])}, "must be a list"),
    ],
)
def test_bad_options_are_refused_before_any_audio_is_read(options, message):
    with pytest.raises(speech.OptionError, match=message):
        speech.train(["missing/", "missing/"], **options)


def test_an_unusable_checkpoint_folder_is_refused_before_any_audio_is_read():
    with pytest.raises(speech.OutputError, match="not a writable folder"):
        speech.train(["missing/", "missing/"], checkpoint=Path(__file__) / "run")


@pytest.mark.parametrize(
    ("case", "name", "change", "message"),
    [
        (1, "spectrum0", lambda own: own * np.nan, "'spectrum0' must hold finite numbers"),
        (1, "cepstrum0.means", lambda own: own.astype(str), "finite numbers"),
        (1, "cepstrum1.variances", np.negative, "positive variances"),
        (1, "mask", np.ravel, "mask's weights"),
        (2, "pairs", np.float64, "do not fit together"),
        (2, "speakers", lambda own: [], "two speakers"),
        (1, "statistics", lambda own: [], "need cepstral statistics"),
    ],
)
def test_an_altered_file_is_refused_by_name(trained, case, name, change, message, tmp_path):
    path = trained(**CASES[case]).save(tmp_path / "pair.npz")
    with np.load(path) as archive:
        arrays, header = dict(archive), json.loads(archive["header"].item())
    members = {own: f"{kind}{n}" for kind in ("weights", "statistics") for n, own in enumerate(header[kind])}
    holder, key = (arrays, members[name]) if name in members else (header, name)
    holder[key] = change(holder[key])
    np.savez(path, **arrays | {"header": json.dumps(header)})
    with pytest.raises(speech.ModelError, match=f"pair.npz: .*{message}"):
        speech.load(path)


def test_a_counted_interaction_refuses_other_gains(trained, mixture):
    with pytest.raises(speech.OptionError, match="equally loud"):
        separate(mixture, model=trained(method="fhmm-gmm"), gains=(0, -6), adapt=False)


def test_a_counted_interaction_says_that_it_cannot_adapt(trained, mixture):
    with pytest.warns(UserWarning, match="cannot adapt"):
        separate(mixture, model=trained(method="fhmm-gmm"))
    with pytest.raises(speech.OptionError, match="cannot adapt"):
        separate(mixture, model=trained(method="fhmm-gmm"), adapt=True)


# On raw features the thesis's step overshoots, and rounding then decides what is learned.
STEADY = CASES[5] | {"optimizer": pgm.ASGD(step=1 / 4096, batch_size=2)}


@pytest.mark.parametrize("case", [CASES[0], CASES[1], CASES[3], STEADY])
def test_the_crfs_adapt(trained, sources, mean_sdr, case):
    changed = np.diff(sources, prepend=0) * [[1], [0.4]]
    adapted, fixed = (
        mean_sdr(changed, separate(changed.sum(axis=0), model=trained(**case), adapt=adapt).sources)
        for adapt in (True, False)
    )
    assert adapted > fixed + 1


def test_the_command(voice_audio, mixture, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, audio in zip(("ann", "bob", "mix"), (*voice_audio, mixture), strict=True):
        soundfile.write(f"{name}.wav", audio[: 10 * RATE], RATE)
    for arguments, status, text in [
        ("train ann.wav bob.wav --states 8 --mixtures 4 --method jointcrf", 0, "ann+bob.npz: jointcrf of ann and bob"),
        ("train ann.wav bob.wav", 1, "already exists"),
        ("separate mix.wav -m ann+bob.npz", 0, "bob.wav"),
        ("separate mix.wav -s ann+bob.npz -s ann+bob.npz", 1, "give it with --model"),
    ]:
        monkeypatch.setattr(sys, "argv", ["speech", *arguments.split()])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        assert stopped.value.code == status and text in "".join(capsys.readouterr())
    expected = speech.separate("mix.wav", model=speech.load("ann+bob.npz")).sources[1]
    np.testing.assert_array_equal(soundfile.read("separated/bob.wav", dtype="float32")[0], expected)


def test_mixtures_too_many_to_keep_give_the_same_weights(trained, monkeypatch):
    options = {"preset": "paper", "mixtures": 4, "epochs": 2}
    kept = trained(**options)
    monkeypatch.setattr("speech.training.api.MOST_KEPT_BYTES", 0)
    remade = trained.__wrapped__(**options, n_jobs=1)
    for name, own in kept.weights.items():
        np.testing.assert_array_equal(remade.weights[name], own)
