"""Makes the `random` module's numbers depend on the row alone, and not on the rows that shared its instance."""

import random
from typing import Any


class _RowRandom(random.Random):
    """Takes a new seed from the host at a row's first draw, unless the scorer has chosen a seed of its own."""

    is_chosen = False
    is_stale = True

    def seed(self, a: Any = None, version: int = 2) -> None:
        self.is_chosen = a is not None
        self.is_stale = True
        if self.is_chosen:
            super().seed(a, version)

    def setstate(self, state: tuple[Any, ...]) -> None:
        self.is_chosen = True
        super().setstate(state)

    def getstate(self) -> tuple[Any, ...]:
        self._refresh()
        return super().getstate()

    def getrandbits(self, k: int, /) -> int:
        self._refresh()
        return super().getrandbits(k)

    def random(self) -> float:
        self._refresh()
        return super().random()

    def gauss(self, mu: float = 0.0, sigma: float = 1.0) -> float:
        # It makes two numbers at a time, and would hand the second to the next row.
        self._refresh()
        return super().gauss(mu, sigma)

    def _refresh(self) -> None:
        if self.is_stale and not self.is_chosen:
            self.is_stale = False
            super().seed()


generator = _RowRandom()


def install() -> None:
    """Points the functions of `random` at `generator`."""
    for name in random.__all__:
        if isinstance(getattr(getattr(random, name), "__self__", None), random.Random):
            setattr(random, name, getattr(generator, name))
