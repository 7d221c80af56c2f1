"""Unguessable ids with no system call, which would hand the GIL to another thread."""

import itertools
import secrets

from . import codec
from .forks import ForkAware


class _Source(ForkAware):
    def __init__(self) -> None:
        self._numbers = itertools.count()
        self.after_fork_in_child()
        self.watch_forks()

    def after_fork_in_child(self) -> None:
        self._secret = secrets.token_hex(32)

    def new_id(self) -> str:
        """32 hex digits."""
        return codec.digest(self._secret, str(next(self._numbers)))


new_id = _Source().new_id
