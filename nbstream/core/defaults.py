"""The defaults. They stand apart from `Settings` so that `--help` can show them without pydantic."""

from typing import Final, Literal

AlgorithmName = Literal["auto", "multinomial", "complement"]

ALGORITHM: Final = "auto"
ALPHA = 1.0
HOLDOUT = 0.1
HOLDOUT_WINDOW = 1000
REMEMBER_DAYS = 30
REMEMBER_MB = 256

MODEL = "default"
TIMEOUT_SECONDS = 30
WORKER_MB = 1024
PRECISION = 0.9  # `evaluate` shows the thresholds for this, unless it is told others.
