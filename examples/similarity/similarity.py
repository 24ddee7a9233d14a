# /// script
# dependencies = ["numpy", "onnxruntime", "tokenizers>=1,<2"]
# ///
"""How close an answer is to its reference, by an embedding model that runs on this machine."""

import functools
from typing import Any

import numpy
import onnxruntime  # type: ignore[import-not-found]
from scorebox import scorer, uses
from tokenizers import Tokenizer  # type: ignore[import-not-found]

# The model was trained on texts of at most so many tokens, and a mark at each end.
WINDOW = 254


@functools.cache
def load() -> tuple[Any, Any]:
    tokenizer = Tokenizer.from_file("model/tokenizer.json").compile()
    options = onnxruntime.SessionOptions()
    # scorebox starts a process for each core.
    options.intra_op_num_threads = 1
    return tokenizer, onnxruntime.InferenceSession("model/onnx/model.onnx", options)


def embedding(text: str) -> Any:
    """The mean over all tokens, so that the end of a long text counts too."""
    tokenizer, model = load()
    start, *tokens, end = tokenizer.encode(text, padding=None, truncation=None).ids
    total = 0
    for at in range(0, max(len(tokens), 1), WINDOW):
        ids = numpy.array([[start, *tokens[at : at + WINDOW], end]])
        given = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
        total += model.run(None, given)[0][0].sum(axis=0)
    return total / numpy.linalg.norm(total)


@scorer(range=(-1, 1))
@uses(read=True)
def similarity(answer: str, expected_response: str) -> float:
    """The cosine between the embeddings of the answer and of the reference."""
    return float(numpy.clip(embedding(answer) @ embedding(expected_response), -1, 1))
