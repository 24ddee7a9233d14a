"""Running a Python file of scorers."""

import textwrap
import zipfile


def run_file(scorebox, source, rows, *flags, name="s.py", select="", exit=0):
    scorebox.write("data.jsonl", rows)
    scorebox.write(name, textwrap.dedent(source))
    return scorebox("run", "data.jsonl", "-s", name + select, *flags, exit=exit)


def values_of(scorebox, name):
    """Each row's value in the latest run, or else its error code."""
    return [row.get(f"{name}/error_code") or row.get(f"{name}/value") for row in scorebox.rows()]


def wheel(folder, name, files, requires=""):
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w") as archive:
        info = {
            "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{requires}",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }
        for path, text in (files | {f"{name}-1.0.dist-info/{key}": text for key, text in info.items()}).items():
            archive.writestr(path, text)
