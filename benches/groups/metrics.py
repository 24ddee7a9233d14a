"""BLEU, chrF and ROUGE beside the packages that define them."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from statistics import fmean

import rows
from harness import Bench, Metrics, cores, require_same, run_once, timed
from report import Line, faster
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

Pairs = list[tuple[str, str]]
ROUGES = ["rouge1", "rouge2", "rougeL"]


def bleu(pairs: Pairs) -> Metrics:
    metric = BLEU(effective_order=True)
    return {"bleu/mean": fmean(metric.sentence_score(answer, [reference]).score for answer, reference in pairs)}


def chrf(pairs: Pairs) -> Metrics:
    metric = CHRF()
    return {"chrf/mean": fmean(metric.sentence_score(answer, [reference]).score for answer, reference in pairs)}


def rouge(pairs: Pairs) -> Metrics:
    metric = RougeScorer(ROUGES)
    scores = [metric.score(reference, answer) for answer, reference in pairs]
    return {f"{name}/mean": fmean(score[name].fmeasure for score in scores) for name in ROUGES}


METRICS: list[tuple[str, str, str, Callable[[Pairs], Metrics]]] = [
    ("BLEU", 'bleu(tokenizer="13a")', "sacrebleu", bleu),
    ("chrF", "chrf", "sacrebleu", chrf),
    ("ROUGE-1, 2 and L", 'rouge(tokenizer="ascii")', "rouge-score", rouge),
]


def measure(bench: Bench) -> Iterator[Line]:
    # The peers get no row twice, and one run, as sacrebleu remembers the texts that it has split.
    for shape, pool, count in [
        ("worked answers", rows.reference(bench), 30_000),
        ("short answers", rows.short(), 200_000),
    ]:
        data, sample = rows.write(bench, pool, count), rows.write(bench, pool, len(pool))
        pairs = [(row["outputs"], row["expectations"]["expected_response"]) for row in rows.repeated(pool, sample.rows)]
        for title, spec, package, score in METRICS:
            with cores(1):
                ours, peer = bench.run(data, [spec]), timed(sample.rows, partial(score, pairs))
            require_same(run_once(sample, [spec]), peer)
            yield faster(f"{title}, {shape}", ours, f"{package} {version(package)}", peer, 10)
