"""The algorithms: each turns one feature's counts under every label into its weights."""

import math

from nbstream.jit import Array, kernel

AUTO, MULTINOMIAL, COMPLEMENT = range(3)
NUMBERS = {"auto": AUTO, "multinomial": MULTINOMIAL, "complement": COMPLEMENT}
KINDS = 8


@kernel
def _centre(weights: Array) -> None:
    """Adding a constant to all labels' weights changes no probability; small ones keep more digits."""
    mean = 0.0
    for weight in weights:
        mean += weight
    mean /= len(weights)
    for label in range(len(weights)):
        weights[label] -= mean


@kernel
def multinomial(counts: Array, alpha: float, out: Array) -> None:
    """The numerator of P(word | label). The denominator is the same for every word."""
    for label in range(len(counts)):
        out[label] = math.log(counts[label] + alpha)
    _centre(out[: len(counts)])


@kernel
def complement(counts: Array, total: float, alpha: float, out: Array) -> None:
    """A word speaks for a label as far as it is rare under all the others."""
    for label in range(len(counts)):
        out[label] = -math.log(total - counts[label] + alpha)
    _centre(out[: len(counts)])


@kernel
def _log_lift(counts: Array, total: float, shares: Array, smoothing: float, out: Array) -> float:
    """Write log(p / share), where p is P(label | feature) smoothed toward the labels' shares.

    The values are centred on 0, like every kind of evidence. Gives the square root of the
    Kullback-Leibler divergence of p from the shares.
    """
    scale = 1 / (total + smoothing)
    unseen = math.log(smoothing * scale)
    divergence = 0.0
    for label in range(len(counts)):
        p = (counts[label] + smoothing * shares[label]) * scale
        out[label] = math.log(p / shares[label]) if counts[label] > 0 else unseen
        divergence += p * out[label]
    _centre(out)
    return math.sqrt(max(divergence, 0.0))


@kernel
def evidence(counts: Array, total: float, shares: Array, out: Array) -> None:
    """Write the kinds of evidence that `auto` blends, as KINDS x labels."""
    _log_lift(counts, total, shares, 0.3, out[0])
    strength = _log_lift(counts, total, shares, 3.0, out[1])
    firm_strength = _log_lift(counts, total, shares, 30.0, out[2])
    frequency = math.log(1 + total) / 4
    scale, firm_scale = 1 / (total + 3), 1 / (total + 30)
    for label in range(len(counts)):
        excess = counts[label] - total * shares[label]
        gain, firm_gain = excess * scale, excess * firm_scale  # p - share
        out[3, label] = gain
        out[4, label] = gain * strength
        out[5, label] = gain * strength * frequency
        out[6, label] = firm_gain
        out[7, label] = firm_gain * firm_strength**3


@kernel
def auto(
    counts: Array, total: float, shares: Array, blend: Array, kinds: Array, out: Array
) -> None:
    """The evidence weighted by `blend`, which is KINDS x labels. `kinds` is scratch."""
    evidence(counts, total, shares, kinds)
    out[:] = 0
    for kind in range(KINDS):
        for label in range(len(counts)):
            out[label] += blend[kind, label] * kinds[kind, label]
