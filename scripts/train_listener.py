"""Train the network that hears who speaks, and write it into the package. Needs the `torch` extra."""

from typing import NamedTuple

import numpy as np
import sounds
import torch
from talkers import MARGIN, RATE, SPAN, STRETCHES, Room, altered, colouring, phrases_and_pauses
from torch.nn.functional import cross_entropy
from training import Learning, options_for, train

from speech.audio.level import DB
from speech.networks.layers import FRAMES_PER_OUTPUT, FRONT_END, unit
from speech.networks.listener import COUNTS, VOICE, listen

SCENES, STEPS = 14, 256  # in a batch, and in a scene
STEP = FRAMES_PER_OUTPUT * FRONT_END.hop
LENGTH = STEPS * STEP + FRONT_END.window_length - FRONT_END.hop
CENTRES = STEP * np.arange(STEPS) + (FRONT_END.window_length + STEP - FRONT_END.hop) // 2
STEP_SCALE, PHRASE_SCALE, PHRASE_MARGIN = 16.0, 30.0, 0.15


class Scene(NamedTuple):
    frames: np.ndarray  # (T, F)
    voices: list[int]  # each phrase's class: a talker at a speed
    speaking: list[np.ndarray]  # each phrase's (STEPS,) flags


class Stage:
    """Makes scenes of phrases that follow and overlap one another, in a room, with noise, through a channel."""

    def __init__(self, talkers: list[list[np.ndarray]], pauses: list[np.ndarray]) -> None:
        rng, weights = np.random.default_rng(0), np.array([sum(map(len, own)) for own in talkers]) ** 0.3
        self.talkers, self.shares = talkers, weights / weights.sum()
        self.hisses = [sounds.hiss(2**18, rng) for _ in range(100)]
        self.tones = [np.resize(own / own.std(), 2**18) for own in pauses if len(own) > RATE and own.std() > 1e-3]
        self.drones = [make(2**18, rng) for make in (sounds.rumble, sounds.hum) for _ in range(150)]
        self.knocks = [sounds.knocks(2**18, rng) for _ in range(150)]
        self.music = [sounds.music(2**18, rng) for _ in range(400)]

    def scene(self, rng: np.random.Generator) -> Scene:
        room = Room(rng.uniform(0.15, 0.8), rng.uniform(-12, 6)) if rng.random() < 0.4 else None
        mixture, voices, speaking = np.zeros(LENGTH, np.float32), [], []
        is_spoken, end, crowding = rng.random() < 0.85, int(rng.uniform(-1.5, 0.5) * RATE), rng.choice([0.1, 0.6, 0.9])
        spread = rng.choice([2.0, 3.5, 6.0])
        while is_spoken and end < LENGTH - RATE // 2:
            interrupts = bool(voices) and rng.random() < crowding
            start = end + int(RATE * (-rng.uniform(0.2, 2.5) if interrupts else rng.exponential(0.4)))
            if interrupts or not voices or rng.random() < 0.7:
                talker, speed = rng.choice(len(self.talkers), p=self.shares), rng.integers(len(STRETCHES))
            phrase = self.talkers[talker][rng.integers(len(self.talkers[talker]))]
            phrase = _word_of(phrase, rng) if rng.random() < 0.15 else phrase
            sound = altered(phrase, STRETCHES[speed], room, rng.choice([1.0, 3.0]), rng)[max(-start, 0) :]
            target = mixture[max(start, 0) :][: len(sound)]
            target += sound[: len(target)] * np.float32(np.exp(DB * min(rng.normal(0, spread), 8)))
            stop = start + len(phrase) * STRETCHES[speed] // 30 - MARGIN * SPAN
            voices.append(talker * len(STRETCHES) + speed)
            speaking.append((start + MARGIN * SPAN <= CENTRES) & (stop > CENTRES))
            end = max(end, stop)
        noises = [(self.hisses, 0.4, -45, -6), (self.knocks, 0.15, -30, -6), (self.drones, 0.35, -30, 5)]
        noises += [(self.music, 0.12 if is_spoken else 0.8, -30, -6)] + [(self.tones, 0.6, -40, -8)] * bool(self.tones)
        for bank, chance, quietest, loudest in noises:
            if rng.random() < chance:
                noise = bank[rng.integers(len(bank))]
                unspoken = (-3, 3) if bank is self.music else (-25, 3)
                level = rng.uniform(*((quietest, loudest) if is_spoken else unspoken))
                mixture += noise[rng.integers(len(noise) - LENGTH) :][:LENGTH] * np.float32(np.exp(DB * level))
        return Scene(self._recorded(mixture, rng), voices, speaking)

    def _recorded(self, mixture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        hz, edges = FRONT_END.frequencies, FRONT_END.band_edges
        gains = colouring(hz, rng.choice([0.0, 2.5]), rng) * np.exp(DB * rng.normal(-2, 5))
        if rng.random() < 0.15:
            gains *= np.exp(DB * -np.clip((hz - rng.uniform(3200, 6000)) / 8, 0, 80))
        if rng.random() < 0.2:
            gains *= np.minimum((hz + 1) / rng.uniform(80, 400), 1) ** rng.uniform(2, 6)
        parts = FRONT_END.transform(mixture).view(np.float32)[:, : 2 * edges[-1]]
        return FRONT_END.from_powers(np.add.reduceat(parts * parts, 2 * edges[:-1], 1) * gains.astype(np.float32) ** 2)


def _word_of(phrase: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Its start, as short as what a listener throws in."""
    start = phrase[: int(RATE * rng.uniform(0.25, 0.7))]
    return start * np.minimum(np.arange(len(start), 0, -1) / (2 * MARGIN * SPAN), 1)


def loss_on(scenes: list[Scene], net: Learning, classes: torch.Tensor) -> torch.Tensor:
    """The count in each step; each voice in a step, against all that are not heard there; and each phrase's voice."""
    speaking = [np.array(own.speaking, np.float32).reshape(-1, STEPS) for own in scenes]
    active = torch.block_diag(*map(torch.from_numpy, speaking))
    voices, counts = torch.tensor([voice for own in scenes for voice in own.voices]), active.sum(0)
    heard = listen(net, net.constant(np.stack([own.frames for own in scenes])))
    logits, vectors = (own.flatten(0, 1) for own in heard)
    alone = active * (counts == 1)

    phrases, steps = active[:, ::6].nonzero(as_tuple=True)
    rivals = torch.zeros(active[:, ::6].shape[1], len(classes)).index_put_((steps, voices[phrases]), torch.tensor(-9.0))
    rivals = rivals[steps].scatter_(1, voices[phrases, None], 0.0)
    by_step = cross_entropy(
        STEP_SCALE * ((vectors[6 * steps] @ classes.T.to(net.dtype)).float() + rivals), voices[phrases]
    )

    long = alone.sum(1) >= 12
    cosines = unit(alone[long] @ vectors.float()) @ classes.T
    margins = PHRASE_MARGIN * torch.nn.functional.one_hot(voices[long], len(classes))
    by_phrase = cross_entropy(PHRASE_SCALE * (cosines - margins), voices[long])
    return 6 * cross_entropy(logits.float(), counts.clip(max=COUNTS - 1).long()) + by_step + 0.3 * by_phrase


if __name__ == "__main__":
    options = options_for("listener", __doc__, updates=12_000, step=0.006)
    stage, net = Stage(*phrases_and_pauses(options.talkers)), Learning(options.bfloat16)

    def loss(rng: np.random.Generator) -> torch.Tensor:
        classes = unit(net.weight("_classes", 0.3, len(stage.talkers) * len(STRETCHES), VOICE).float())
        return loss_on([stage.scene(rng) for _ in range(SCENES)], net, classes)

    train(net, loss, options)
