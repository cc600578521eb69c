"""`python -m nbstream.worker` supervises one worker on NBSTREAM_REDIS_URL for as long as its parent lives."""

import logging
import os
import signal
import threading

from nbstream.worker.supervisor import Supervisor

if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s supervisor %(message)s")
    stop = threading.Event()
    parent = int(os.environ["NBSTREAM_SUPERVISOR"])
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    with Supervisor(os.environ["NBSTREAM_REDIS_URL"], 1) as supervisor:
        supervisor.run_until(lambda: stop.is_set() or os.getppid() != parent)
