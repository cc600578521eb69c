"""Correct a stream's shares of each label for the model's known errors.

Each label's texts get certain probabilities on average, so a stream's mean probabilities are a mix of
those. Solving for the mix gives the shares, even where they differ from those that were learned.
"""

from collections.abc import Sequence

import msgspec
import numpy as np

from nbstream.model.cuts import Numbers, Scored

MOST_LABELS = 30
_FEWEST_TEXTS = 10  # The errors on a label with fewer are not known.
# Where the model can hardly tell labels apart, this keeps the shares near its probabilities.
_CAUTION = 0.0005


class Correction(msgspec.Struct, omit_defaults=True):
    """`rows` turn summed probabilities, followed by the number of texts, into each label's texts."""

    labels: list[str] = []
    rows: list[list[float]] = []

    def texts(self, labels: Sequence[str], sums: Numbers, sizes: Numbers) -> Numbers:
        """Groups x labels. An estimate can be below 0, so that estimates still add up rightly."""
        return (
            np.column_stack([sums, sizes]) @ np.array(self.rows) if self.labels == labels else sums
        )


def correction_of(scored: Scored) -> Correction:
    labels, width = list(scored.labels), len(scored.labels)
    if width > MOST_LABELS or not len(scored.truth):
        return Correction()

    def means(truth: Numbers) -> Numbers:
        weighed = truth * scored.weights[:, None]
        return np.asarray(
            weighed.T @ scored.probabilities / np.maximum(weighed.sum(axis=0), 1e-9)[:, None]
        )

    is_known = scored.truth.sum(axis=0) >= _FEWEST_TEXTS
    identity = np.eye(width)
    mixing, offsets = means(scored.truth * 1.0), np.zeros(width)
    if scored.multi_label:
        offsets = np.diag(means(1.0 - scored.truth)) * is_known
        mixing = np.diag(np.diag(mixing) - offsets)
    mixing = np.where(is_known[:, None], mixing, identity)
    unmixing = (mixing.T + _CAUTION * identity) @ np.linalg.inv(
        mixing @ mixing.T + _CAUTION * identity
    )
    return Correction(labels, np.vstack([unmixing, -offsets @ unmixing]).round(4).tolist())
