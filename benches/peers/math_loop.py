"""Grades the answers in a file with the math-verify in a folder, and prints their mean."""

import importlib
import json
import sys


def main(packages: str, path: str) -> None:
    sys.path.insert(0, packages)
    math_verify = importlib.import_module("math_verify")
    verdicts = []
    with open(path, encoding="utf-8") as lines:
        for row in map(json.loads, lines):
            reference = math_verify.parse(f"${row['expectations']['expected_response']}$")
            verdicts.append(math_verify.verify(reference, math_verify.parse(row["outputs"])))
    print(json.dumps({"is_correct/mean": sum(verdicts) / len(verdicts)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
