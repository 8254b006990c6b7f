"""The mixture-maximisation model: in each bin, the mixture's log magnitude is that of the louder talker."""

from collections.abc import Sequence

import numpy as np

import pgm
from speech.errors import ModelError
from speech.mono.speaker import Speaker
from speech.threads import over_slices


class MixMax(pgm.Potential):
    """`weight` times log p(frame t | the two talkers' states), for a group of T factors (the thesis's 3.17).

    frames: (T, F) features. With fewer than the speakers have, their lowest F are used.
    gains: (K,) or (T, K), added to each speaker's means; a gain is the natural log of an amplitude.
    weight: below 1, it makes up for treating correlated bins and overlapping frames as independent.
    """

    def __init__(
        self, frames: np.ndarray, speakers: Sequence[Speaker], gains: np.ndarray | float = 0.0, weight: float = 1.0
    ) -> None:
        frames = np.asarray(frames)
        if len(speakers) != 2:
            raise ModelError(f"MixMax takes two speakers, got {len(speakers)}")
        most = min(speaker.means.shape[1] for speaker in speakers)
        if frames.ndim != 2 or frames.shape[1] > most:
            raise ModelError(f"expected frames shaped (T, F) with F at most {most}, got {frames.shape}")
        if np.shape(gains) not in ((), (2,), (len(frames), 2)):
            raise ModelError(f"expected gains shaped (2,) or ({len(frames)}, 2), got {np.shape(gains)}")
        self.speakers, self.weight, self.entry_cost = tuple(speakers), float(weight), frames.shape[1]
        # Lowering the frames is the same as raising every state's means.
        shifts = np.broadcast_to(gains, (len(frames), 2)).T[:, :, None]
        self._frames = np.ascontiguousarray(frames - shifts, np.float32)
        if not np.isfinite(self._frames).all():
            raise ModelError("expected finite frames and gains")

    def check(self, shape: tuple[int, ...], cardinalities: tuple[int, ...]) -> None:
        expected = (self._frames.shape[1],), tuple(speaker.states for speaker in self.speakers)
        if (shape, cardinalities) != expected:
            raise ValueError(f"expected a group of shape {expected[0]} over variables with {expected[1]} states")

    def log_values(self, factors: np.ndarray, states: Sequence[np.ndarray]) -> np.ndarray:
        from speech.mono import kernels

        values = np.empty((len(factors), states[0].shape[1], states[1].shape[1]), np.float32)
        means = tuple(speaker.means for speaker in self.speakers)
        inverse_deviations = tuple(speaker.inverse_deviations for speaker in self.speakers)

        def fill(part: slice) -> None:
            frames = tuple(talker_frames[factors[part]] for talker_frames in self._frames)
            numbers = tuple(self._checked(k, states[k][part]) for k in range(2))
            kernels.pair_log_likelihoods(
                frames, means, inverse_deviations, numbers, kernels.NORMAL_TABLE, self.weight, values[part]
            )

        over_slices(fill, len(factors))
        return values

    def expectations(self, part: slice, states: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """What each of N joint states, given as one (T, N) array per talker, implies for the frames in `part`.

        Returns two (K, frames, N, F) arrays: the probability that the talker dominates the bin (3.18), and their
        expected log magnitude less the mixture's (3.19).
        """
        from speech.mono import kernels

        frames = self._frames[:, part]
        bins = frames.shape[2]
        ratios = np.empty((2, frames.shape[1], states[0].shape[1], bins), np.float32)
        if_masked = np.empty_like(ratios)
        for k, speaker in enumerate(self.speakers):
            numbers = self._checked(k, states[k][part])
            kernels.state_ratios(
                frames[k], speaker.means, speaker.inverse_deviations, numbers, kernels.NORMAL_TABLE, ratios[k]
            )
            truncated_mean = speaker.means[numbers, :bins] - speaker.variances[numbers, :bins] * ratios[k]
            np.minimum(truncated_mean - frames[k][:, None], 0, out=if_masked[k])
        dominance = ratios / ratios.sum(axis=0)
        return dominance, (1 - dominance) * if_masked

    def _checked(self, talker: int, states: np.ndarray) -> np.ndarray:
        """A copy of the one type that the kernels are compiled for. They check no bounds themselves."""
        if states.size and not 0 <= states.min() <= states.max() < self.speakers[talker].states:
            raise ModelError(f"expected states below {self.speakers[talker].states} for talker {talker}")
        return np.array(states, np.int32, order="C")
