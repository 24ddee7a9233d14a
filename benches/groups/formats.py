"""The reference job on the same rows in other formats."""

from collections.abc import Iterator

import pyarrow
import pyarrow.csv
import pyarrow.parquet
import rows
from harness import Bench, Dataset, require_same
from report import Line, longer


def measure(bench: Bench) -> Iterator[Line]:
    pool = rows.reference(bench)
    data = rows.write(bench, pool, 200_000)
    table = pyarrow.Table.from_pylist(rows.repeated(pool, data.rows))
    pyarrow.csv.write_csv(table.flatten(), "rows.csv")
    # A dictionary would hold each repeated text once, which real data does not allow.
    pyarrow.parquet.write_table(table, "rows.parquet", use_dictionary=False)
    lines = bench.run(data)
    for name in ["CSV", "Parquet"]:
        ours = bench.run(Dataset(bench.folder / f"rows.{name.lower()}", data.rows))
        require_same(ours, lines)
        yield longer(f"{name}, {data.rows:,} rows", ours, "JSON Lines", lines, 1.5)
