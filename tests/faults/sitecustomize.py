"""Plants faults in worker processes that have this folder on PYTHONPATH.

They are switched on by files in the folder that FAULTS names:
- `poison`: a text with POISON in it raises, and one with FATAL kills the process;
- `hang`: the tokeniser loops for ever, once;
- `too large`: loading a replica kills the process;
- `die`: the worker kills itself before its Nth request after popping a job, once.
"""

import os
import signal
import sys
import threading
from pathlib import Path


def plant(folder):
    from redis.connection import AbstractConnection
    from rq import Queue

    from nbstream.engine.replica import Replica
    from nbstream.text.tokens import Tokeniser

    tokenise, send, pop = Tokeniser.__call__, AbstractConnection.send_packed_command, Queue.lpop
    countdown, load = [], Replica._load

    def poisoned(self, texts):
        if (folder / "poison").exists():
            if any("FATAL" in text for text in texts):
                os.kill(os.getpid(), signal.SIGKILL)
            for text in texts:
                if "POISON" in text:
                    raise ValueError(f"cannot digest {text}")
        if (folder / "hang").exists():
            (folder / "hang").unlink()
            while True:
                pass
        return tokenise(self, texts)

    def loading(self):
        if (folder / "too large").exists():
            os.kill(os.getpid(), signal.SIGKILL)
        load(self)

    def popping(*arguments, **options):
        popped = pop(*arguments, **options)
        if (folder / "die").exists() and not countdown:
            countdown.append(int((folder / "die").read_text()))
        return popped

    def sending(self, *arguments, **options):
        if countdown and threading.current_thread() is threading.main_thread():
            if countdown[0] == 0:
                (folder / "die").unlink()
                os.kill(os.getpid(), signal.SIGKILL)
            countdown[0] -= 1
        return send(self, *arguments, **options)

    Tokeniser.__call__, AbstractConnection.send_packed_command = poisoned, sending
    Replica._load = loading
    Queue.lpop = staticmethod(popping)


if "nbstream.worker.process" in sys.orig_argv:
    plant(Path(os.environ["FAULTS"]))
