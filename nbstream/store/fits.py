"""What a generation's `state` holds about its blend and thresholds, and about when to refit them."""

import msgspec

from nbstream.model.blend import Blend, Surprise
from nbstream.model.cuts import Cuts
from nbstream.model.shares import Correction


class Progress(msgspec.Struct, frozen=True):
    """How many texts a model has ever taken in or given up, and how many labels were taken back.

    `skew` sums, over the chosen texts, the millionths by which each made its label grow.
    """

    changes: int = 0
    retracted: int = 0
    skew: int = 0


class Fit(msgspec.Struct):
    """The blend in use, and the steady one that it was made from.

    `at` is the model's progress at this fit, and `steady_at` at the steady one's, when it held
    `texts` texts. This fit was `made_at` a time and took `seconds`.
    Busy workers put the next off until `next_at`. `targets` holds the precision wanted for some labels, as
    they are spelled. The `cuts` that reach it are the `steady_cuts`, unless the stream has changed,
    and so it is with the `correction` of shares.
    """

    blend: Blend | None = None
    at: Progress = Progress()
    steady: Blend | None = None
    steady_at: Progress = Progress()
    texts: int = 0
    next_at: float = 0
    seconds: float = 0
    made_at: float = 0
    targets: dict[str, float] = {}
    cuts: Cuts = msgspec.field(default_factory=Cuts)
    steady_cuts: Cuts = msgspec.field(default_factory=Cuts)
    steady_correction: Correction = msgspec.field(default_factory=Correction)
    correction: Correction = msgspec.field(default_factory=Correction)


def encode(**fields: Fit | Surprise) -> list[str]:
    """Fields and values for `writes.Bookkeeping.state`. The fields are `fit` and `surprise`."""
    return [
        part
        for name, value in fields.items()
        for part in (name, msgspec.json.encode(value).decode())
    ]


def decode(fit: bytes | None, surprise: bytes | None) -> tuple[Fit, Surprise]:
    return msgspec.json.decode(fit or b"{}", type=Fit), msgspec.json.decode(
        surprise or b"{}", type=Surprise
    )
