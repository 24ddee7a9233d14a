"""Runs a file of scorers: `app` in the sandbox, and `native` in a confined process. Both go through `program`."""
