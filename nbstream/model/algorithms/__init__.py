"""The algorithms, one class each."""

from nbstream.core.settings import Settings
from nbstream.model.algorithms.auto import Auto
from nbstream.model.algorithms.base import Algorithm
from nbstream.model.algorithms.complement import Complement
from nbstream.model.algorithms.multi_label import MultiLabel
from nbstream.model.algorithms.multinomial import Multinomial

_BY_NAME: dict[str, type[Algorithm]] = {
    "auto": Auto,
    "multinomial": Multinomial,
    "complement": Complement,
}


def algorithm_for(settings: Settings) -> Algorithm:
    return (MultiLabel if settings.multi_label else _BY_NAME[settings.algorithm])(settings)
