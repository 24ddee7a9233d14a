"""The sandbox's stand-ins for MLflow and pydantic do as the real packages do, or say that they cannot."""

import inspect
import json
import os
import subprocess
import sys

import pydantic
import pytest
from conftest import FIXTURES, ROOT

SDK = ROOT / "host/assets/sdk/python"
SCRIPTS = FIXTURES / "python/stand_ins"
TRACES = FIXTURES / "mlflow/traces-agent.jsonl"


def python(*args, path=SDK, input=""):
    env = os.environ | {"PYTHONPATH": str(path), "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run([sys.executable, *args], env=env, input=input, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def with_real_packages(*args, input=""):
    return python(*args, path="", input=input)


def refusal(source):
    """What the stand-ins say that they lack when `source` runs, or "" if it runs through."""
    guard = "import sys\nfrom scorebox._sdk.values import Unsupported\n"
    guard += "try:\n    exec(sys.stdin.read())\nexcept Unsupported as error:\n    print(error)"
    return python("-c", guard, input=source).strip().partition("which lacks ")[2]


LIST_OUR_NAMES = """
import json, mlflow
from mlflow.genai import judges, scorers
from mlflow.tracing import constant

modules = [mlflow.entities, mlflow.genai, judges, scorers]
names = [f"{module.__name__}.{name}" for module in modules for name in module.__all__]
names += [f"{constant.__name__}.{name}" for name in vars(constant) if name[0] != "_"]
print(json.dumps([names, sorted(mlflow.surface.LACKING)]))
"""
# MLflow has these only in a module further down.
ELSEWHERE = {
    "mlflow.genai.judges.JudgeField": "mlflow.genai.judges.base.JudgeField",
    "mlflow.entities.TraceStatus": None,
}
ALSO = [
    *("mlflow.start_span", "mlflow.trace", "mlflow.exceptions.MlflowException"),
    *("mlflow.genai.scorers.base.ScorerKind", "mlflow.genai.scorers.base.ScorerStatus"),
]


@pytest.fixture(scope="module")
def surfaces():
    """Of all that the stand-in offers: its description, the real one, and the attributes that it says it lacks."""
    names, lacking = json.loads(python("-c", LIST_OUR_NAMES))
    paths = json.dumps([*filter(None, (ELSEWHERE.get(name, name) for name in names)), *ALSO])
    ours = json.loads(python(SCRIPTS / "mlflow_surface.py", TRACES, input=paths))
    real = json.loads(with_real_packages(SCRIPTS / "mlflow_surface.py", TRACES, input=paths))
    assert len(ours) > 500
    return ours, real, set(lacking)


def test_every_constant_has_mlflows_value(surfaces):
    ours, real, _ = surfaces
    constants = {path: member for path, member in real.items() if "constant" in member}
    assert constants["mlflow.tracing.constant.SpanAttributeKey.CHAT_USAGE"] == {"constant": "mlflow.chat.tokenUsage"}
    assert {path: ours.get(path) for path in constants} == constants


def is_left_out_silently(path, ours):
    """Whether `LACKING` cannot name this attribute, as working code uses the same word for something else."""
    owner, _, name = path.rpartition(".")
    if owner.endswith(".LiveSpan"):
        return name == "end" or f"mlflow.entities.Span.{name}" in ours
    if owner.startswith(("mlflow.genai.scorers.", "mlflow.genai.judges.Judge")):
        return name in ("instructions", "feedback_value_type", "required_columns")
    return name in ("from_dictionary", "__init__")


def test_every_attribute_of_a_class_is_there_or_listed_as_lacking(surfaces):
    ours, real, lacking = surfaces
    absent = {path for path in real.keys() - ours.keys() if not is_left_out_silently(path, ours)}
    assert {path.rpartition(".")[2] for path in absent} == lacking


# scorebox builds these from its own shapes, and a scorer only reads them.
BUILT_BY_SCOREBOX = ("Assessment", "LiveSpan", "Span", "TraceInfo", "TraceLocation")


def call_differences(ours, real):
    """The parameters of `real` that a call could not pass to `ours` with the same meaning."""
    takes_any = {kind for kind, _ in ours.values() if kind.startswith("VAR_")}
    for place, (name, (kind, default)) in enumerate(real.items()):
        if kind.startswith("VAR_"):
            continue
        if name not in ours:
            is_only_parameter = len(real.keys() - {"self"}) == len(ours.keys() - {"self"}) == 1
            if "VAR_KEYWORD" not in takes_any and not is_only_parameter:
                yield name
        elif kind != "KEYWORD_ONLY" and list(ours).index(name) != place:
            yield name
        elif default not in ("required", "...", ours[name][1]) and ours[name][1] != "...":
            yield name


def test_every_call_of_mlflows_fits_the_stand_in(surfaces):
    ours, real, _ = surfaces
    exempt = {f"mlflow.entities.{name}.__init__" for name in BUILT_BY_SCOREBOX}
    # MLflow numbers its error codes, and then stores their names.
    exempt.add("mlflow.exceptions.MlflowException.__init__")
    compared = [path for path in real.keys() - exempt if "signature" in real[path] and path in ours]
    differences = {path: list(call_differences(ours[path]["signature"], real[path]["signature"])) for path in compared}
    assert len(compared) > 100
    assert {path: names for path, names in differences.items() if names} == {}


def test_every_built_in_scorer_and_judge_function_is_offered(surfaces):
    ours, _, _ = surfaces
    listing = "from mlflow.genai import judges as j, scorers as s\n"
    listing += "print(*(f'{m.__name__}.{name}' for m in (j, s) for name in m.__all__))"
    needs_a_server_or_an_optimizer = {"AlignmentOptimizer", "delete_scorer", "get_scorer", "list_scorers"}
    absent = set(with_real_packages("-c", listing).split()) - ours.keys()
    assert {path.rpartition(".")[2] for path in absent} == needs_a_server_or_an_optimizer


READ_A_TRACE = """
import json, sys
from mlflow.entities import AssessmentError, AssessmentSource, SpanEvent, SpanStatus, Trace
from mlflow.tracing.constant import SpanAttributeKey, TokenUsageKey

stored = json.loads(open(sys.argv[1]).readline())
first = stored["data"]["spans"][0]
first["attributes"] |= {SpanAttributeKey.LOG_LEVEL: "30", SpanAttributeKey.DESCRIPTION: '"Looks it up"'}
first["links"] = [{"trace_id": "tr-" + "ab" * 16, "span_id": "cd" * 8, "attributes": {"why": "retry"}}]
trace = Trace.from_dict(stored)
span = trace.data.spans[0]
print(span.log_level.name, span.description, [link.to_dict() for link in span.links], str(span.status.status_code))
print(trace.info.trace_location.to_dict(), TokenUsageKey.all_keys(), SpanStatus("ERROR").status_code.name)
print(AssessmentSource("human").to_dictionary(), AssessmentError("E").to_dictionary(), SpanEvent("e", 1).json())
print(sorted(SpanEvent.from_exception(KeyError("k")).attributes.items()))
"""


def test_the_details_of_a_trace_read_as_in_mlflow():
    assert python("-c", READ_A_TRACE, TRACES) == with_real_packages("-c", READ_A_TRACE, TRACES)


@pytest.mark.parametrize(
    "use, lacks",
    [
        ("Run()", "mlflow.entities.Run"),
        ("f'{Run}.x'", "mlflow.entities.Run"),
        ("isinstance(1, Run)", "mlflow.entities.Run"),
        ("1 in Run", "mlflow.entities.Run"),
        ("mlflow.trace(output_reducer=list)", "mlflow.trace(output_reducer=...)"),
        ("mlflow.genai.scorers.KnowledgeRetention(last_turn_scorer=len)", "KnowledgeRetention(last_turn_scorer=...)"),
        ("def f(run: Run | None, other: None | Run): ...", ""),
    ],
)
def test_a_name_that_the_stand_in_lacks_can_be_imported_but_not_used(use, lacks):
    assert refusal(f"import mlflow\nfrom mlflow.entities import Run\n{use}") == lacks


def test_scorers_of_each_kind_work_on_either_pydantic(tmp_path):
    assert python(SCRIPTS / "scorer_kinds.py").strip() == str(SDK / "pydantic/__init__.py")
    for package in ("mlflow", "scorebox"):
        (tmp_path / package).symlink_to(SDK / package)
    assert python(SCRIPTS / "scorer_kinds.py", path=tmp_path).strip() == pydantic.__file__


def test_models_behave_as_pydantics_do():
    printed = with_real_packages(SCRIPTS / "pydantic_behaviour.py")
    assert printed.count("invalid") == 3 and python(SCRIPTS / "pydantic_behaviour.py") == printed


PRELUDE = """
import dataclasses, datetime, decimal, enum, pathlib, re, uuid
from typing import *
from pydantic import *

Point = dataclasses.make_dataclass("Point", ["x"])
Shape = TypedDict("Shape", {"x": int})
Level = enum.IntEnum("Level", "low high")
class Client: ...
class Mixin:
    size: int = 1
"""
ANY_CLASS = "model_config = {'arbitrary_types_allowed': True}; "


@pytest.mark.parametrize(
    "body, lacks",
    [
        ("x: datetime.date", "datetime.date"),
        ("x: 'list[dict[str, uuid.UUID | None]]' = []", "UUID"),
        ("x: Optional[decimal.Decimal] = None", "Decimal"),
        (ANY_CLASS + "x: pathlib.Path", "Path"),
        (ANY_CLASS + "x: Point", "Point"),
        (ANY_CLASS + "x: Shape", "Shape"),
        ("x: Client", "Client"),
        ("x: Level", "Level"),
        ("x: bytes", "bytes"),
        ("x: TypeVar('T')", "~T"),
        ("x: 'DefinedLater'", "DefinedLater"),
        ("x: Annotated[int, Client()]", "the annotation"),
        ("x: Annotated[int, Field(default=1)]", "the annotation"),
        ("x: int = Field(strict=True)", "Field(strict=...)"),
        ("x: str = Field(pattern='(?i)a')", "the pattern"),
        ("x: int = Field(default_factory=lambda data: 1)", "default_factory"),
        ("model_config = ConfigDict(strict=True)", "the setting strict"),
        ("model_config = ConfigDict(frozen=True)", "the setting frozen"),
        ("f = model_validator(mode='after')(lambda self, info: self)", "the parameters of the validator"),
        ("f = field_validator('x')(lambda cls, value, info: info.context)", "the parameters of the validator"),
        ("class Inner(Mixin, BaseModel): ...", "Mixin"),
        ("from pydantic import TypeAdapter", "TypeAdapter"),
    ],
)
def test_what_only_pydantic_can_validate_is_refused_when_the_class_is_defined(body, lacks):
    assert lacks in refusal(f"{PRELUDE}\nclass Model(BaseModel):\n    {body}")


def test_ordinary_fields_are_not_refused():
    fields = "a: Client; b: Callable[[str], int]; c: re.Pattern[str]; d: 'list[Model] | None'; e: Annotated[int, 'n']"
    assert refusal(f"{PRELUDE}\nclass Model(BaseModel):\n    {ANY_CLASS}{fields}; f: ClassVar[bytes] = b''") == ""


@pytest.mark.parametrize(
    "call, lacks",
    [
        ("model_dump(mode='json')", "model_dump(mode=...)"),
        ("model_dump_json(indent=2)", "model_dump_json(indent=...)"),
        ("model_validate({}, strict=True)", "model_validate(strict=...)"),
        ("model_validate_json('{}', context={})", "model_validate_json(context=...)"),
        ("dict()", "BaseModel.dict"),
        ("model_fields_set", "BaseModel.model_fields_set"),
    ],
)
def test_a_method_or_keyword_that_the_stand_in_lacks_is_no_ordinary_error(call, lacks):
    assert refusal(f"from pydantic import BaseModel\nclass Model(BaseModel): ...\nModel().{call}") == lacks


DESCRIBE_BASE_MODEL = """
import inspect, json
from pydantic.main import ABSENT, LACKING, BaseModel

present = {name: getattr(BaseModel, name) for name in set(dir(BaseModel)) - ABSENT if name[0] != "_"}
parameters = {name: callable(value) and list(inspect.signature(value).parameters) for name, value in present.items()}
print(json.dumps([parameters, sorted(LACKING)]))
"""


def test_lacking_names_each_attribute_of_a_model_that_is_absent_or_takes_other_parameters():
    ours, lacking = json.loads(python("-c", DESCRIBE_BASE_MODEL))
    different = set()
    for name in (name for name in dir(pydantic.BaseModel) if name[0] != "_"):
        value = getattr(pydantic.BaseModel, name)
        if ours.get(name) != (callable(value) and list(inspect.signature(value).parameters)):
            different.add(name)
    # The descriptions in `model_fields` have fewer attributes.
    assert set(lacking) == different | {"model_fields"}
