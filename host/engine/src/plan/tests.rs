use scorebox_model::Runtime;
use scorebox_suite::{LimitSettings, SuiteKeys};

use super::*;
use crate::error::{Error, ErrorKind};
use crate::testing::Workbench;
use crate::workflows;

#[test]
fn a_plan_settles_the_steps_and_writes_nothing() {
    let bench = Workbench::new();
    let keys = SuiteKeys {
        repeat: Some(2),
        gates: vec!["answers >= 0.5".into()],
        limits: LimitSettings { timeout: "2s".parse().ok(), ..LimitSettings::default() },
        ..SuiteKeys::default()
    };
    let request =
        bench.request(Some("echo#app"), &["echo#answers", "echo#chats(name='whole', limits={timeout='9s'})"], keys);
    let RunPlan { manifest, runners, .. } = from_request(&bench.engine, &request, bench.caller(8)).unwrap();

    let steps: Vec<_> =
        manifest.steps().map(|step| (step.name.as_str(), step.runtime, step.limits.timeout_ms)).collect();
    assert_eq!(
        steps,
        [("app", Runtime::Caller, 2000), ("answers", Runtime::Caller, 2000), ("whole", Runtime::Caller, 9000)]
    );
    assert!(runners.iter().map(|runner| &runner.step).eq(manifest.steps()));
    assert_eq!((manifest.repeat, manifest.gates), (2, request.gates));
    assert!(!bench.engine.setup.store_dir.exists());
}

#[test]
fn what_cannot_work_is_refused_with_whose_fault_it_is() {
    let bench = Workbench::new();
    let refusal = |scorers: &[&str], keys: SuiteKeys| {
        let request = bench.request(None, scorers, keys);
        let error = Error::from(from_request(&bench.engine, &request, bench.caller(8)).err().unwrap());
        (error.kind(), error.to_string())
    };
    let gated = SuiteKeys { gates: vec!["answer >= 1".into()], ..SuiteKeys::default() };
    let sliced = SuiteKeys { slices: vec!["topic".into()], ..SuiteKeys::default() };
    for ((kind, message), expected_kind, part) in [
        (refusal(&[], SuiteKeys::default()), ErrorKind::Refused, "nothing to run"),
        (refusal(&["echo#answers"; 2], SuiteKeys::default()), ErrorKind::Refused, "rename one"),
        (refusal(&["echo#answers"], gated), ErrorKind::Refused, "did you mean `answers`"),
        (refusal(&["echo#references"], SuiteKeys::default()), ErrorKind::BadData, "no row has it"),
        (refusal(&["echo#answers"], sliced), ErrorKind::BadData, "no row has the tag"),
    ] {
        assert!(kind == expected_kind && message.contains(part), "{kind:?}: {message}");
    }
}

#[test]
fn stored_predictions_bring_their_adapter_and_repeats_and_need_no_app() {
    let bench = Workbench::new();
    let first = bench.request(Some("echo#app"), &[], SuiteKeys { repeat: Some(3), ..SuiteKeys::default() });
    workflows::run(&bench.engine, &first, bench.caller(4)).unwrap();

    let keys = SuiteKeys { data: Some("run:latest".into()), ..SuiteKeys::default() };
    let plan = from_request(&bench.engine, &bench.request(None, &["echo#answers"], keys), bench.caller(0)).unwrap();
    assert_eq!((plan.manifest.repeat, plan.manifest.predict.unwrap().name.as_str()), (3, "app"));
    assert!(plan.runners.adapter.is_none() && plan.manifest.settings.has_copied_predictions);
}

#[test]
fn a_folder_from_elsewhere_starts_no_program() {
    let bench = Workbench::new();
    let request = bench.request(None, &["echo#answers"], SuiteKeys::default());
    let run = workflows::run(&bench.engine, &request, bench.caller(4)).unwrap().run;
    let refusal = |bench: &Workbench| {
        from_folder(&bench.engine, &run, &Resumption::default(), &Caller::default(), None).err().unwrap().to_string()
    };
    assert!(refusal(&Workbench::new()).contains("a run folder cannot grant anything"));
    assert!(refusal(&bench).contains("run that program again"));
}
