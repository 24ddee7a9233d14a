"""The reference job in pydantic-evals, which stores nothing."""

import json
from dataclasses import dataclass
from importlib.metadata import version
from statistics import fmean

import pydantic_evals
from harness import Dataset, Metrics, Timing, timed
from pydantic_evals.evaluators import Evaluator, EvaluatorContext

from peers import plain

NAME = f"pydantic-evals {version('pydantic-evals')}"


@dataclass
class ExactMatch(Evaluator[str, str, None]):  # type: ignore[misc]
    def evaluate(self, ctx: EvaluatorContext[str, str, None]) -> bool:
        return plain.exact_match(ctx.output, ctx.expected_output or "")


@dataclass
class TokenOverlap(Evaluator[str, str, None]):  # type: ignore[misc]
    def evaluate(self, ctx: EvaluatorContext[str, str, None]) -> float:
        return plain.token_overlap(ctx.output, ctx.expected_output or "")


async def stored_answer(answer: str) -> str:
    return answer


def evaluate(data: Dataset) -> Timing:
    def work() -> Metrics:
        cases = [
            pydantic_evals.Case[str, str, None](
                inputs=row["outputs"], expected_output=row["expectations"]["expected_response"]
            )
            for row in map(json.loads, data.path.read_bytes().splitlines())
        ]
        dataset = pydantic_evals.Dataset(name="reference", cases=cases, evaluators=[ExactMatch(), TokenOverlap()])
        scored = dataset.evaluate_sync(stored_answer, progress=False).cases
        return {
            "exact_match/mean": fmean(case.assertions["ExactMatch"].value for case in scored),
            "token_overlap/mean": fmean(case.scores["TokenOverlap"].value for case in scored),
        }

    return timed(data.rows, work)
