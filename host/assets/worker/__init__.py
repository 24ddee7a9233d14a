"""Runs the user's own scorers and apps, unsandboxed, as a program of the engine.

`evaluate` calls it in the caller's process. For `python(call=...)` the engine carries a copy, `scorebox_worker`, which
runs without the native module. So these modules import each other relatively, and otherwise only the SDK.
"""
