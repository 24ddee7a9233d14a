"""Each module has `measure(bench)`, which yields the lines of one table."""
