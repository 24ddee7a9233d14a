"""`resume`, `report`, `sync` and `calibrate` from Python."""

from mlflow_proxy import Proxy

LABELLED = [
    {
        "inputs": {"n": n},
        "outputs": "ab"[n % 2],
        "expectations": {"expected_response": "a", "human": n % 2 == 0 or n == 1},
    }
    for n in range(6)
]


def test_a_run_of_functions_goes_on_after_ctrl_c(script):
    facts = script("""
        import contextlib, io, os, signal, threading, scorebox
        asked, is_stopping, released = [], True, threading.Event()
        def app(n):
            if n == 5 and is_stopping:
                os.kill(os.getpid(), signal.SIGINT)
                released.wait()
            asked.append(n)
            return n
        def small(outputs): return outputs < 8
        scorers = ["non_empty", small]
        with contextlib.redirect_stderr(io.StringIO()) as notes, contextlib.suppress(KeyboardInterrupt):
            scorebox.evaluate([{"inputs": {"n": n}} for n in range(10)], scorers, app, concurrency=1)
        stopped = scorebox.load_run()
        report(notes=notes.getvalue(), id=stopped.run_id, reason=stopped.reason)
        is_stopping = False

        def refusal(*steps):
            try: scorebox.resume(stopped, *steps)
            except scorebox.UsageError as error: return str(error)
        def extra(outputs): return True
        changed = scorebox.scorer(name="small")(lambda inputs, expected_response: True)
        report(refusals=[refusal(), refusal([small]), refusal([small, extra], app), refusal([changed], app)])

        stored = [row["inputs"]["n"] for row in stopped.rows() if row.get("outputs") is not None]
        asked.clear()
        result = scorebox.resume(stopped.run_id, scorers, app)
        report(stored=stored, asked=sorted(asked), metrics=result.metrics, after=[result.run_id, result.reason])
        released.set()
    """)
    advice = f'scorebox.resume("{facts["id"]}")'
    assert advice in facts["notes"] and advice in facts["reason"]
    expected = ["`small`, which", "as `predict_fn`", "did not call `extra`", "other arguments"]
    assert [words in refusal for words, refusal in zip(expected, facts["refusals"], strict=True)] == [True] * 4
    assert facts["stored"] and sorted(facts["stored"] + facts["asked"]) == list(range(10))
    assert facts["metrics"] == {"non_empty/mean": 1, "small/mean": 0.8}
    run_id, reason = facts["after"]
    assert (run_id, reason.splitlines()[0]) == (facts["id"], "no_failed_rows: 2 of 10 rows failed a check")


def test_resume_takes_mlflows_built_ins_again_beside_a_mended_function(script):
    facts = script("""
        import scorebox
        from mlflow.genai.scorers import RegexMatch, scorer
        @scorer
        def short(outputs): return len(outputs) <= limit
        scorers = [RegexMatch(pattern="^a", name="starts"), short]
        report(before=scorebox.evaluate([{"outputs": "a"}], scorers).passed)
        limit = 1
        result = scorebox.resume(scorers=scorers, errors=True)
        report(after=result.passed, metrics=result.metrics)
    """)
    assert facts == {"before": False, "after": True, "metrics": {"starts/mean": 1, "short/mean": 1}}


def test_resume_retries_errors_with_new_limits(scorebox, script):
    scorebox("run", scorebox.write("rows.jsonl", LABELLED), "-s", "exact_match", "--max-output", 1, exit=3)
    facts = script("""
        import scorebox
        report(alone=scorebox.resume().passed)
        try: scorebox.resume(limits={"outptu": "1MiB"})
        except scorebox.UsageError as error: report(typo=str(error))
        result = scorebox.resume(errors=True, limits={"output": "1MiB"})
        report(passed=result.passed, metrics=result.metrics)
    """)
    assert "did you mean `output`" in facts.pop("typo")
    assert facts == {"alone": False, "passed": True, "metrics": {"exact_match/mean": 0.5}}


def test_a_report_is_that_of_the_command_line(scorebox, script):
    scorebox("run", scorebox.write("rows.md.jsonl", LABELLED), "-s", "exact_match", "--name", "base")
    facts = script("""
        import os, pathlib, scorebox
        result = scorebox.evaluate("rows.md.jsonl", ["exact_match"])
        report(written=str(scorebox.report(result, output=pathlib.Path("out/ours.md"), baseline="base")))
        scorebox.report(output="stale.html")
        os.link("rows.md.jsonl", "rows.md")
        def refusal(*run, **options):
            try: scorebox.report(*run, **options)
            except scorebox.UsageError as error: return str(error)
        report(absent=refusal("absent", output="stale.html"), data=refusal(output="rows.md"))
    """)
    scorebox("report", "--baseline", "base", "-o", "theirs.md")
    assert (scorebox.folder / facts["written"]).read_text() == (scorebox.folder / "theirs.md").read_text()
    assert "no run `absent`" in facts["absent"] and not (scorebox.folder / "stale.html").exists()
    assert "which the run reads" in facts["data"]


def test_a_calibration_is_that_of_the_command_line(scorebox, script):
    scorebox("run", scorebox.write("rows.jsonl", LABELLED), "-s", "exact_match")
    facts = script("""
        import scorebox
        found = scorebox.calibrate(scorer="exact_match", labels="human", min_kappa=0.9)
        report(summary=found.summary, kappa=found.kappa, passed=found.passed, reason=found.reason)
        report(lenient=scorebox.calibrate(scorer="exact_match", labels="human", min_kappa=0.5).passed)
        try: scorebox.calibrate(scorer="exact_match", labels="human", min_kappa=90)
        except scorebox.UsageError as error: report(range=str(error))
    """)
    printed = scorebox.json("calibrate", "--scorer", "exact_match", "--labels", "human", "--min-kappa", 0.9, exit=1)
    assert (facts["summary"], facts["kappa"]) == (printed, printed["kappa"])
    assert (facts["passed"], facts["lenient"]) == (False, True)
    assert facts["reason"].startswith("kappa >= 0.9") and "-1 to 1" in facts["range"]


def test_sync_finishes_an_upload_that_was_refused_in_part(scorebox, script, tracking):
    scorebox.write("rows.jsonl", LABELLED)
    with Proxy(tracking.url) as proxy:
        refusal = (400, {"error_code": "INVALID_PARAMETER_VALUE", "message": "no"})
        proxy.rule = lambda request: refusal if request.method == "POST" and "traces" in request.path else None
        scorebox.env["MLFLOW_TRACKING_URI"] = proxy.url
        first = script("""
            import scorebox
            criteria = "exact_match >= 0.5"
            result = scorebox.evaluate("rows.jsonl", ["exact_match"], quality_criteria=criteria, mlflow=False)
            try: scorebox.sync(result)
            except scorebox.UploadError as error:
                report(message=str(error), id=result.run_id, theirs=error.result.run_id)
        """)
        assert f'scorebox.sync("{first["id"]}")' in first["message"]
        proxy.rule = lambda request: None
        upload = script("import sys, scorebox; report(**vars(scorebox.sync(sys.argv[1])))", first["theirs"])
    [run] = tracking.runs()
    assert upload["run_id"] == run.info.run_id and run.info.run_id in upload["url"]
    assert (run.data.metrics["exact_match/mean"], len(tracking.traces(run.info.run_id))) == (0.5, 6)
    assert "exact_match/mean" in run.data.tags["mlflow.genaiEvaluate.qualityCriteria"]
