"""Conversations in one row, and the memory that long rows in Parquet take."""

import multiprocessing
from collections.abc import Iterator
from pathlib import Path

import rows
from harness import Bench, Dataset, require
from report import Line, longer, memory_growth, peak_memory

SCORERS = ["non_empty"]
LONG_ROW_WORDS = 36_000
MAX_MEMORY_GROWTH = 1.25


def write_long_rows(path: Path, count: int, page_rows: int) -> None:
    import pyarrow.parquet

    writer = rows.Writer()
    texts = [" ".join(writer.words(LONG_ROW_WORDS)) for _ in range(20)]
    table = pyarrow.table({"outputs": [f"{number} {texts[number % 20]}" for number in range(count)]})
    pyarrow.parquet.write_table(table, path, write_batch_size=page_rows)


def long_rows(bench: Bench, count: int, page_rows: int) -> Dataset:
    """Written by another process, as a child's peak memory counts its parent's."""
    data = Dataset(bench.folder / f"long-{count}.parquet", bench.scaled(count))
    writing = multiprocessing.Process(target=write_long_rows, args=(data.path, data.rows, page_rows))
    writing.start()
    writing.join()
    require(writing.exitcode == 0, f"{data.path} was not written")
    return data


def measure(bench: Bench) -> Iterator[Line]:
    few, many = (bench.run(long_rows(bench, count, page_rows=8), SCORERS) for count in (1000, 4000))
    work = f"Peak memory, {many.rows:,} Parquet rows of 200 KB, 8 to a page"
    yield memory_growth(work, many, f"{few.rows:,} rows", few, MAX_MEMORY_GROWTH)
    # A page is unpacked whole, and by default pyarrow puts this many values in one, however long they are.
    paged = bench.run(long_rows(bench, 4000, page_rows=1024), SCORERS)
    yield Line("The same, 1,024 to a page", peak_memory(paged))

    writer = rows.Writer()
    plain = rows.write(bench, rows.reference(bench), 200_000)
    pool = [rows.conversation(writer, 8) for _ in range(200)]
    sample = rows.write(bench, pool, len(pool))
    count = plain.path.stat().st_size * sample.rows / sample.path.stat().st_size
    chats = rows.write(bench, pool, round(count / bench.scale))
    ours, lines = bench.run(chats, SCORERS), bench.run(plain, SCORERS)
    yield longer(f"{chats.rows:,} transcripts", ours, f"As many bytes in {plain.rows:,} rows", lines, 1.5)
