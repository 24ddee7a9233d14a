"""Plain data as JSON, which is all that crosses to and from a child. Other types are `{"$": KIND, "value": …}`."""

import json
import math
from collections import deque
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from typing import Any

#: For each kind: its type, how it becomes plainer data, and how that becomes it again.
_KINDS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "tuple": (tuple, list, tuple),
    "dict": (dict, lambda value: [[key, item] for key, item in value.items()], dict),
    "set": (set, list, set),
    "frozenset": (frozenset, list, frozenset),
    "deque": (deque, list, deque),
    "int": (int, hex, lambda text: int(text, 16)),
    "float": (float, float.__repr__, float),
    "complex": (complex, complex.__repr__, complex),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "bytearray": (bytearray, bytearray.hex, bytearray.fromhex),
    "range": (range, lambda value: [value.start, value.stop, value.step], lambda ends: range(*ends)),
    "decimal": (Decimal, str, Decimal),
    "fraction": (Fraction, str, Fraction),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "date": (date, date.isoformat, date.fromisoformat),
}
#: Other languages read larger ones as floats.
_LARGEST_INTEGER = 2**53


def encode(value: Any, refer: Callable[[Any], Any]) -> Any:
    """What `json` can write. `refer` gives what stands for an object that is not plain."""
    if isinstance(value, int):
        if -_LARGEST_INTEGER <= value <= _LARGEST_INTEGER:
            return value
    elif value is None or isinstance(value, str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    elif isinstance(value, list):
        return [encode(item, refer) for item in value]
    elif isinstance(value, dict) and all(type(key) is str and key != "$" for key in value):
        return {key: encode(item, refer) for key, item in value.items()}
    for kind, (of_kind, to_plainer, _) in _KINDS.items():
        if isinstance(value, of_kind):
            return {"$": kind, "value": encode(to_plainer(value), refer)}
    return refer(value)


def reader(resolve: Callable[[dict[str, Any]], Any]) -> Callable[[str], Any]:
    """Parses JSON text. `resolve` is given each reference to an object."""

    def decode(found: dict[str, Any]) -> Any:
        kind = found.get("$")
        if kind is None:
            return found
        # These two are JavaScript's.
        if kind in ("undefined", "record"):
            return found["value"] and dict(found["value"])
        return resolve(found) if kind == "object" else _KINDS[kind][2](found["value"])

    return json.JSONDecoder(object_hook=decode).decode
