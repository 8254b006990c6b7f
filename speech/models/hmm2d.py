"""The 2D-HMM over who owns each time-frequency slot (Tran Vu and Haeb-Umbach, 2013)."""

import numpy as np

import pgm

LEAST_LOG_LIKELIHOOD = -30.0  # against a slot's best


def two_dimensional_hmm(
    log_likelihood: np.ndarray, prior: np.ndarray, time: np.ndarray, frequency: np.ndarray
) -> pgm.FactorGraph:
    """A grid "x" whose "columns" run along time. State 0 is the noise, and state k is talker k.

    Args:
        log_likelihood: (T, F, S).
        prior: (S,): the stationary distribution of both chains. It is on every slot, and so divided out of the edges.
        time: The (S, S) transitions from one frame to the next.
        frequency: Those from one bin to the next.
    """
    logs = np.maximum(log_likelihood - log_likelihood.max(axis=2, keepdims=True), LEAST_LOG_LIKELIHOOD)
    return pgm.grid(logs + np.log(prior), frequency / prior, time / prior)
