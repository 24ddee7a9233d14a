"""Lets a file import any name of MLflow's, so that only the use of one that the sandbox lacks is an error."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

from scorebox._sdk.values import Unsupported

_TRACKING_CALLS = ("mlflow.set_", "mlflow.log_", "mlflow.end_run", "mlflow.update_current_trace")

#: Attributes that MLflow's classes have and ours lack. Unlike a `Missing`, they show only as names in a scorer's code.
LACKING = frozenset(
    """
    add_event add_link align canonical_resource_name canonical_resource_name_type from_databricks_uc_schema
    from_databricks_uc_table_prefix from_dict_v2 from_immutable_span from_langchain_document
    from_llama_index_node_with_score from_otel_proto from_otel_proto_status from_otel_status from_proto
    get_http_status_code get_input_fields get_output_fields inference_table model_api
    pandas_dataframe_columns record_exception serialize_as_json set_description set_log_level set_status
    to_immutable_span to_json_bytes to_otel_proto to_otel_proto_status to_otel_status to_pandas_dataframe_row
    to_proto uc_schema uc_table_prefix validate_columns
    """.split()
)


def refuse_keywords(function: str, keywords: dict[str, Any]) -> None:
    """Raises if a call set one of the `keywords` that only the real `function` knows."""
    for keyword, value in keywords.items():
        if value is not None:
            raise Unsupported("mlflow", f"{function}({keyword}=...)")


def alias(module: str, submodules: str) -> None:
    """Makes each of the space-separated `submodules` of `module` another name for `module`."""
    for name in submodules.split():
        sys.modules[f"{module}.{name}"] = sys.modules[module]
        vars(sys.modules[module]).setdefault(name, sys.modules[module])


class Missing:
    """A name of MLflow's that the sandbox lacks."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise Unsupported("mlflow", self._name)

    # Used as a base class, a type, a table or a text, it would otherwise give a `TypeError` or a wrong value.
    __mro_entries__ = __instancecheck__ = __getitem__ = __iter__ = __str__ = __add__ = __radd__ = __call__

    def __or__(self, other: object) -> "Missing":
        """Lets an annotation such as `Run | None` name it."""
        return self

    __ror__ = __or__

    def __getattr__(self, attribute: str) -> Any:
        found = _missing(self._name, attribute)
        return found() if isinstance(found, Missing) else found


def _missing(module: str, name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(f"{module} has no attribute {name!r}")
    if name == "autolog" or f"{module}.{name}".startswith(_TRACKING_CALLS):
        return lambda *args, **kwargs: None
    return Missing(f"{module}.{name}")


class _Importer:
    """Makes an empty module for whatever is imported from below `mlflow` and not found."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name.startswith("mlflow.") else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module).setdefault("__path__", [])
        vars(module).setdefault("__getattr__", lambda name: _missing(module.__name__, name))


def complete() -> None:
    """Opens up the modules of `mlflow` that exist, and those that do not."""
    importer = _Importer()
    for name, module in sys.modules.items():
        if name.partition(".")[0] == "mlflow":
            importer.exec_module(module)
    sys.meta_path.append(importer)
