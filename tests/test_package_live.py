"""`load`, `score` and `reward`: scoring from Python with no run."""

LENGTH = """
import scorebox
{}

@scorebox.scorer
def length(outputs, expectations):
    if outputs == "boom":
        raise ValueError("no such luck")
    return len(outputs) * expectations.get("weight", 1)
"""


def test_score_gives_a_runs_results_and_stores_nothing(scorebox, script, model):
    scorebox.write("s.py", LENGTH.format(""))
    found = script("""
        import os, sys, pandas, polars, scorebox
        def is_short(outputs): return len(outputs) < 3
        rows = [{"response": "x" * (n % 5) + "y", "ground_truth": "xy"} for n in range(3000)] + [{"response": "boom"}]
        scorers = ["exact_match", "s.py", is_short]
        results = scorebox.score(rows, scorers)
        report(stored=os.path.exists(".scorebox"), imports_mlflow="mlflow" in sys.modules, results=results)
        tables = [pandas.DataFrame(rows[:9]), polars.DataFrame(rows[:9])]
        report(tables=[scorebox.score(table, scorers) == results[:9] for table in tables])
        report(judged=scorebox.score(rows[:2], ["safety"])[1]["safety/value"], empty=scorebox.score([], scorers))
        try:
            scorebox.score([rows[0], 3], scorers)
        except scorebox.DataError as error:
            report(error=str(error))
        scorebox.evaluate(rows, scorers, mlflow=False)
    """)
    assert found.pop("results") == [{key: row[key] for key in row if "/" in key} for row in scorebox.rows()]
    assert "row 2" in found.pop("error")
    assert found == {"stored": False, "imports_mlflow": False, "tables": [True, True], "judged": "yes", "empty": []}


def test_loaded_scorers_are_picklable_with_and_without_mlflow(scorebox, script):
    scorebox.write("s.py", LENGTH.format(""))
    code = """
        import os, pickle, sys, scorebox
        if sys.argv[1] == "without":
            sys.modules["mlflow"] = None
        [length], [match] = scorebox.load("s.py"), scorebox.load("exact_match")
        os.chdir("/")
        copy = pickle.loads(pickle.dumps(length))
        given = copy(outputs="abc", expectations={"weight": 2})
        report(value=given.value, kind=type(given).__module__.split(".")[0])
        report(error=copy(outputs="boom").error.error_code)
        report(batch=scorebox.score([{"outputs": "a", "expectations": {"expected_response": "A"}}], [copy, match]))
    """
    expected = {"value": 6, "error": "SCORER_ERROR", "batch": [{"length/value": 1, "exact_match/value": True}]}
    assert script(code, "without") == expected | {"kind": "scorebox"}
    assert script(code, "with") == expected | {"kind": "mlflow"}


def test_a_reward_takes_what_trl_and_verl_pass_and_hides_no_error(scorebox, script):
    scorebox.write("s.py", LENGTH.format(""))
    found = script("""
        import scorebox
        def raised(call):
            try:
                call()
            except scorebox.ScoreboxError as error:
                return f"{type(error).__name__}: {error}"
        extras = {"completion_ids": [[1], [2]], "trainer_state": object(), "log_metric": print}
        match = scorebox.reward("numeric_match")
        chats = [[{"role": "assistant", "content": text}] for text in ["So 4.", "It is 5"]]
        report(
            name=match.__name__,
            texts=match(prompts=["2+2?"] * 2, completions=["So 4.", "It is 5"], answer=["4", "4"], **extras),
            chats=match(prompts=[[{"role": "user", "content": "2+2?"}]] * 2, completions=chats, solution=[4, 5]),
            verl=match.verl("gsm8k", "#### 72", "72", {"answer": "48 + 24", "index": 3}),
            mapped=scorebox.reward("exact_match", map={"expectations.expected_response": "b"})(["?"], ["y"], b=["y"]),
            weighted=scorebox.reward("s.py")(["?"], ["abc"], weight=[0.5]),
            skipped=scorebox.reward('exact_match(when={"tags.task"="a"})')(
                ["?"] * 2, ["x"] * 2, answer=["x"] * 2, task=["a", "b"]
            ),
            chosen=scorebox.reward("s.py", error_reward=-1)(["?"] * 2, ["boom", "ok"]),
            rouge=scorebox.reward("rouge", feedback="rougeL")(["?"], ["a b"], answer=["a b"]),
            refusals=[
                raised(lambda: scorebox.reward("s.py")(["?"] * 2, ["ok", "boom"])),
                raised(lambda: match(["?"], ["4"], other=["4"])),
                raised(lambda: match(["?"], ["4"], answer=["4"], solution=["5"])),
                raised(lambda: scorebox.reward("rouge")),
            ],
        )
    """)
    boom, missing, ambiguous, several = found.pop("refusals")
    assert boom.startswith("RewardError") and "index 1" in boom and "no such luck" in boom
    assert "MISSING_FIELD" in missing and "solution or answer" in ambiguous and "`feedback`" in several
    assert found == {
        **{"name": "numeric_match", "texts": [1, 0], "chats": [1, 1], "verl": 1, "mapped": [1], "weighted": [1.5]},
        **{"skipped": [1, None], "chosen": [-1, 2], "rouge": [1]},
    }


def test_they_work_from_threads_and_in_forked_and_spawned_workers(scorebox, script, model):
    scorebox.write("s.py", LENGTH.format(""))
    scorebox.write("native.py", LENGTH.format("import numpy"))
    scorebox.write("loop.py", "import scorebox\n@scorebox.scorer\ndef loop(outputs):\n    while True: pass")
    found = script("""
        import multiprocessing, scorebox
        from concurrent.futures import ThreadPoolExecutor
        def use(reward): return reward(["?"] * 2, ["abc", "x"], answer=["abc"] * 2)
        def use_inherited(place): return use(rewards[place])
        if __name__ == "__main__":
            scorebox.evaluate([{"outputs": "a"}], ["response_length(max_length=3)"], mlflow=False)
            rewards = [scorebox.reward(spec) for spec in ["exact_match", "s.py", "native.py", "safety"]]
            rewards.append(scorebox.reward("loop.py", limits={"fuel": 10**15, "timeout": 1}, error_reward=None))
            report(threads=list(ThreadPoolExecutor(8).map(use, rewards)))
            with multiprocessing.get_context("fork").Pool(2) as pool:
                report(inherited=pool.map(use_inherited, range(5), 1), forked=pool.map(use, rewards, 1))
            with multiprocessing.get_context("spawn").Pool(2) as pool:
                report(spawned=pool.map(use, rewards, 1))
            report(afterwards=[use(reward) for reward in rewards])
    """)
    expected = [[1, 0], [3, 1], [3, 1], [1, 1], [None, None]]
    assert found == dict.fromkeys(["threads", "inherited", "forked", "spawned", "afterwards"], expected)
