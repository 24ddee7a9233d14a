"""Runs the steps of `action.yml` as GitHub's runner would, with a dictionary in place of its cache."""

import contextlib
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import yaml
from cache_support import COMPILED
from conftest import ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}")


def evaluate(expression, context):
    """The part of GitHub's expressions that the action and the guide use. An unknown name is an error."""

    def operand(text):
        if text == "!cancelled()":
            return True
        if text.startswith("'"):
            return text.strip("'")
        return context.get(text, "") if text.startswith("steps.") else context[text]

    def condition(text):
        values = [operand(side.strip()) for side in text.split("==")]
        return values[0] == values[1] if len(values) == 2 else values[0]

    if "&&" in expression:
        return all(map(condition, expression.split("&&")))
    return next(filter(None, map(condition, expression.split("||"))), "")


def expand(text, context):
    return EXPRESSION.sub(lambda match: str(evaluate(match[1], context)), str(text))


@dataclass
class Job:
    """What a use of the action came to."""

    code: int = 0
    log: str = ""
    summary: str = ""
    path: str = ""
    outputs: dict = field(default_factory=dict)


class Runner:
    def __init__(self, cache):
        self.compiled = cache.folder / COMPILED
        # On the same file system as that.
        self.folder = cache.folder / "runner"
        self.temporary = self.folder / "temp"
        # By key, the path and the files below it.
        self.caches = {}

    def use_action(self, workspace, inputs, github, env):
        assert inputs.keys() <= ACTION["inputs"].keys()
        shutil.rmtree(self.temporary, ignore_errors=True)
        self.temporary.mkdir(parents=True)
        files = {name: self.folder / name for name in ("GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STEP_SUMMARY")}
        for file in files.values():
            file.write_text("")
        env = env | files | {f"GITHUB_{name.upper()}": value for name, value in github.items()}
        env |= {"GITHUB_ACTION_PATH": ROOT, "RUNNER_TEMP": self.temporary, "RUNNER_OS": "Linux", "RUNNER_ARCH": "X64"}
        context = {f"github.{name}": value for name, value in github.items()}
        for name, declared in ACTION["inputs"].items():
            context[f"inputs.{name}"] = inputs.get(name, declared.get("default", ""))

        job = Job()
        for step in ACTION["runs"]["steps"]:
            condition = step.get("if", "True")
            if (job.code and "!cancelled()" not in condition) or expand(condition, context) != "True":
                continue
            if "uses" in step:
                self.use_cache(step["uses"], {name: expand(value, context) for name, value in step["with"].items()})
                continue
            variables = {name: expand(value, context) for name, value in step["env"].items()}
            with self.compiled_code_in(variables.get("SCOREBOX_CACHE_DIR")):
                done = subprocess.run(
                    [step["shell"], "--noprofile", "--norc", "-eo", "pipefail", "-c", expand(step["run"], context)],
                    cwd=workspace / expand(step.get("working-directory", "."), context),
                    env=env | variables,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    text=True,
                )
            job.code = done.returncode
            job.log += done.stdout
            for name, _, value in re.findall(r"(.+?)<<(\w+)\n(.*?)\n\2\n", files["GITHUB_OUTPUT"].read_text(), re.S):
                context[f"steps.{step['id']}.outputs.{name}"] = value
            files["GITHUB_OUTPUT"].write_text("")
        job.summary = files["GITHUB_STEP_SUMMARY"].read_text()
        job.path = files["GITHUB_PATH"].read_text().strip()
        job.outputs = {name: expand(output["value"], context) for name, output in ACTION["outputs"].items()}
        return job

    @contextlib.contextmanager
    def compiled_code_in(self, cache_folder):
        """A real release carries its machine code. The tests' binary would compile it again in each job."""
        lent = self.compiled.rename(Path(cache_folder, COMPILED)) if cache_folder else self.compiled
        yield
        lent.rename(self.compiled)

    def use_cache(self, action, settings):
        path = Path(settings["path"])
        if action.startswith("actions/cache/save@"):
            assert path.exists() and settings["key"] not in self.caches
            self.caches[settings["key"]] = path, {file.name: file.read_bytes() for file in path.iterdir()}
            return
        assert action.startswith("actions/cache/restore@")
        for key, (saved_path, files) in reversed(self.caches.items()):
            if key.startswith(settings["restore-keys"]) and saved_path == path:
                path.mkdir(parents=True)
                for name, content in files.items():
                    (path / name).write_bytes(content)
                return
