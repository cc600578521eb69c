"""The functions that RQ's jobs name. Any RQ worker with the JSON serializer can run them."""

from rq import get_current_job

from nbstream.core.rows import QueueName
from nbstream.worker.service import Service


def learn() -> int:
    """Do waiting batches, after one has come to learn. Give how many."""
    return _serve("learn")


def classify() -> int:
    """Do waiting batches, after one has come to classify. Give how many."""
    return _serve("classify")


def _serve(queue: QueueName) -> int:
    return (Service.running or Service.for_job(get_current_job(), queue)).serve()
