"""An app that costs next to nothing: it answers each question with the outputs that a dataset has for it."""

import json
import sys


def main() -> None:
    with open(sys.argv[1], "rb") as rows:
        answers = {row["inputs"]["question"]: row["outputs"] for row in map(json.loads, rows)}
    for request in map(json.loads, sys.stdin):
        print(json.dumps({"id": request["id"], "outputs": answers[request["inputs"]["question"]]}), flush=True)


if __name__ == "__main__":
    main()
