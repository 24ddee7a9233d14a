"""The reference scorers behind FastAPI, with no sandbox."""

from fastapi import FastAPI
from pydantic import BaseModel

from peers.plain import exact_match, token_overlap

app = FastAPI()


class Expectations(BaseModel):
    expected_response: str


class Row(BaseModel):
    outputs: str
    expectations: Expectations


@app.post("/score")
async def score(row: Row) -> dict[str, bool | float]:
    reference = row.expectations.expected_response
    return {
        "exact_match/value": exact_match(row.outputs, reference),
        "token_overlap/value": token_overlap(row.outputs, reference),
    }
