"""Scorers that stay loaded, and load themselves again in another process."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from scorebox._request import Step, make_request
from scorebox._scorebox import Scorers


class Loaded:
    """What is pickled is the SPECs, so their files must be there wherever it is unpickled."""

    def __init__(self, scorers: Sequence[Step], options: Mapping[str, Any]) -> None:
        self._scorers = scorers
        self._options = options
        self._folder = os.getcwd()
        self._native: Scorers | None = None
        #: The name, plan and aggregations of each scorer.
        self.steps: list[dict[str, Any]] = json.loads(self.native.describe())

    @property
    def native(self) -> Scorers:
        """Threads that race here each load their own, which is better than a lock that a fork could leave taken."""
        if self._native is None or self._native.process != os.getpid():
            folder = "" if os.getcwd() == self._folder else self._folder
            self._native = make_request(self._scorers, None, self._options, folder=folder).scorers()
        return self._native

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_native": None}
