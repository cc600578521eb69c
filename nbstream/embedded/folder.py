"""The data folder: its files, its socket and its locks."""

import fcntl
import hashlib
import os
import socket
import stat
from pathlib import Path
from typing import BinaryIO, Literal
from urllib.parse import quote

import platformdirs

from nbstream.core.errors import UnavailableError

_LONGEST_SOCKET_PATH = 100

#: `keeper` and `server` are held by those processes. `clients` is shared by everyone who uses the
#: server, and `workers` by those who bring their own workers.
LockName = Literal["keeper", "server", "clients", "workers"]


class Folder:
    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        chosen = (
            path or os.environ.get("NBSTREAM_DATA_DIR") or platformdirs.user_data_dir("nbstream")
        )
        self.path = Path(chosen).expanduser().resolve()
        self.data = self.path / "redis"
        self.log = self.data / "keeper.log"
        try:
            self._refuse_others()
            self.data.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.socket = self._socket_folder() / "redis.sock"
        except OSError as error:
            raise UnavailableError(
                f"cannot use the data folder {self.path}: {error.strerror}; choose another with --data-dir"
            ) from None
        self.url = "unix://" + quote(str(self.socket))

    def _refuse_others(self) -> None:
        """The files that a server of another user made, even of root, would lock the owner out."""
        nearest = self.data if self.data.exists() else self.path
        if nearest.exists() and nearest.stat().st_uid not in (os.geteuid(), 0):
            raise UnavailableError(
                f"{nearest} belongs to another user, whom its embedded server would lock out; "
                "run nbstream as that user, or choose another --data-dir"
            )

    def _socket_folder(self) -> Path:
        if len(os.fsencode(self.data / "redis.sock")) <= _LONGEST_SOCKET_PATH:
            return self.data
        # Not $TMPDIR: every process must arrive at the same short path.
        digest = hashlib.sha256(os.fsencode(self.path)).hexdigest()[:16]
        short = Path(f"/tmp/nbstream-{os.getuid()}-{digest}")
        short.mkdir(mode=0o700, exist_ok=True)
        found = short.lstat()
        if found.st_uid != os.getuid() or found.st_mode != stat.S_IFDIR | 0o700:
            raise UnavailableError(f"{short} is not a private folder of yours; remove it")
        return short

    def lock(self, name: LockName, *, shared: bool = False) -> BinaryIO | None:
        """Take a lock, which closing the file lets go. Waits for a shared one; None if it is taken."""
        file = (self.data / f"{name}.lock").open("ab")
        try:
            fcntl.flock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            return None
        return file

    def is_held(self, name: LockName) -> bool:
        if lock := self.lock(name):
            lock.close()
        return lock is None

    def has_clients(self) -> bool:
        """Whether the `clients` lock is shared, rather than free or held by a keeper that is stopping."""
        with (self.data / "clients.lock").open("ab") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def ping(self) -> bytes:
        """What the server answers, or nothing if it is not up."""
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(1)
            try:
                probe.connect(str(self.socket))
                probe.sendall(b"PING\r\n")
                return probe.recv(256)
            except OSError:
                return b""
