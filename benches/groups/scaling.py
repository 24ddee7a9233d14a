"""Whether time grows in step with the work, and memory stays flat."""

from collections.abc import Iterator

import rows
from harness import REFERENCE_SCORERS, Bench, require, require_same
from report import Line, figure, longer, peak_memory

MAX_GROWTH = 11
MAX_PEAK_MB = 200


def measure(bench: Bench) -> Iterator[Line]:
    # A child's peak memory counts its parent's, so this comes first, while this process is small.
    pool = rows.reference(bench)
    data, large = rows.write(bench, pool, 200_000), rows.write(bench, pool, 2_000_000)
    few, many = bench.run(data), bench.run(large)
    large.path.unlink()
    yield longer(f"{many.rows:,} rows", many, f"{few.rows:,} rows", few, MAX_GROWTH)
    per_score = (many.peak_bytes - few.peak_bytes) / max(1, (many.rows - few.rows) * len(REFERENCE_SCORERS))
    yield Line(
        f"Peak memory, {many.rows:,} rows",
        peak_memory(many),
        f"{few.rows:,} rows",
        peak_memory(few),
        f"{figure(per_score)} bytes for each further score",
        f"< {MAX_PEAK_MB} MB",
        many.peak_bytes < MAX_PEAK_MB * 1e6,
    )

    small, big = (bench.run(rows.write(bench, rows.made_up(words, count=50), 2000)) for words in (1400, 14_000))
    yield longer(f"100 KB answers, {big.rows:,} rows", big, "10 KB answers", small, MAX_GROWTH)

    tool_check = 'tool_sequence(tools=["tool_a"], mode="includes"'
    traces, deep_traces = (rows.write(bench, rows.traces(spans, count=20), 1000) for spans in (50, 500))
    shallow, deep = bench.run(traces, [f"{tool_check})"]), bench.run(deep_traces, [f"{tool_check})"])
    yield longer(f"500 spans a trace, {deep.rows:,} rows", deep, "50 spans", shallow, MAX_GROWTH)

    writer = rows.Writer()
    chats = (rows.write(bench, [rows.conversation(writer, turns) for _ in range(20)], 1000) for turns in (10, 100))
    short, long = (bench.run(chat, ['tool_sequence(tools=["look_up"], mode="includes")']) for chat in chats)
    yield longer(f"100 turns a conversation, {long.rows:,} rows", long, "10 turns", short, MAX_GROWTH)

    for work, dataset, opening in [("text", data, "token_overlap("), ("trace", traces, f"{tool_check}, ")]:
        specs = [f'{opening}name="copy_{number}")' for number in range(10)]
        one, ten = bench.run(dataset, specs[:1]), bench.run(dataset, specs)
        require_same(ten, one)
        require(len(set(ten.metrics.values())) == 1, f"copies of one scorer disagree: {ten.metrics}")
        yield longer(f"Ten {work} scorers, {ten.rows:,} rows", ten, "One", one, MAX_GROWTH)
