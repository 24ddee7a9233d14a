"""The objects that `predict_fn` returned. The run stores their JSON, and scorers in the same process get them back."""

import json
import threading
from collections import OrderedDict
from typing import Any

from scorebox._sdk.replies import to_json

#: A row is scored as soon as it is predicted, and the engine has fewer than this many in flight.
_MOST_KEPT = 16_384


class Originals:
    def __init__(self) -> None:
        self._by_json: OrderedDict[str, Any] = OrderedDict()
        self._lock = threading.Lock()

    def keep(self, outputs: Any) -> None:
        if _is_json(outputs):
            return
        key = to_json(json.loads(to_json(outputs)))
        with self._lock:
            self._by_json[key] = outputs
            self._by_json.move_to_end(key)
            if len(self._by_json) > _MOST_KEPT:
                self._by_json.popitem(last=False)

    def restored(self, outputs: Any) -> Any:
        return self._by_json.get(to_json(outputs), outputs) if self._by_json else outputs


def _is_json(value: Any) -> bool:
    """Whether it comes back from JSON as it is."""
    if type(value) is dict:
        return all(type(key) is str and _is_json(item) for key, item in value.items())
    if type(value) is list:
        return all(map(_is_json, value))
    return value is None or type(value) in (str, int, float, bool)
