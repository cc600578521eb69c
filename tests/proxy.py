"""A loopback proxy that loses some of Redis's replies, after Redis has run the command.

Changing its `port` moves the address: new connections go there, and the open ones stay as they are.
"""

import random
import socket
import threading
from contextlib import suppress


class LossyProxy:
    def __init__(self, port, rate, seed=0):
        self.rate, self.lost = rate, 0
        self.port, self._random = port, random.Random(seed)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}/0"
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(
                    target=self._serve, args=[self._listener.accept()[0]], daemon=True
                ).start()

    def _serve(self, client):
        with (
            client,
            suppress(OSError),
            socket.create_connection(("127.0.0.1", self.port)) as server,
        ):
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._copy, args=[client, server, False], daemon=True).start()
            self._copy(server, client, True)

    def _copy(self, source, target, lossy):
        with suppress(OSError):
            while data := source.recv(1 << 20):
                if lossy and self._random.random() < self.rate:
                    self.lost += 1
                    break
                target.sendall(data)
        for end in (source, target):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
