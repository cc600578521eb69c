"""Which server and model the arguments and the environment point to. Quick to import."""

import os

from nbstream.core import defaults
from nbstream.core.names import checked_model_name
from nbstream.embedded.membership import Membership


def model_name(given: str | None) -> str:
    return checked_model_name(given or os.environ.get("NBSTREAM_MODEL") or defaults.MODEL)


def locate(
    url: str | None, data_dir: str | os.PathLike[str] | None, *, brings_workers: bool = False
) -> str | Membership:
    """The URL, or the embedded server, which begins to start. An argument beats the environment."""
    if not url and data_dir is None:
        url = os.environ.get("NBSTREAM_REDIS_URL")
    return url or Membership(data_dir, brings_workers=brings_workers)
