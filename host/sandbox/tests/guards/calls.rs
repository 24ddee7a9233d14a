//! Honest calls: what goes in, what comes out, and what repeats.

use scorebox_model::code::{PREDICT_ERROR, SCORER_ERROR};
use scorebox_model::{Arguments, Field, Outcome, Value};
use scorebox_sandbox::Options;
use wit_component::StringEncoding;

use crate::guest::*;

#[test]
fn setup_and_totals_cross_the_boundary() {
    let plugin = plugin(&[]);
    assert_eq!(plugin.describe(&Options::default()).unwrap().name, "guest");
    let mut instance = plugin.instantiate(&Options::default()).unwrap();
    assert_eq!(instance.configure("any", r#"{"warnings": ["echoed"]}"#).unwrap().warnings, ["echoed"]);
    assert_eq!(instance.total("any", &[1.5, 2.5]), Ok(1.5));
    assert_eq!(instance.aggregate("any", &[1.5, 2.5]), Ok(2.5));
}

#[test]
fn an_unreadable_plan_names_the_function() {
    let mut instance = plugin(&[]).instantiate(&Options::default()).unwrap();
    assert_fails(instance.configure("any", r#"{"scope": "galaxy"}"#), SCORER_ERROR, "`configure`");
}

#[test]
fn each_field_arrives_in_its_own_list() {
    let mut random = fastrand::Rng::with_seed(1);
    let texts: Vec<String> = (0..36).map(|_| (0..random.usize(..9)).map(|_| random.char(..)).collect()).collect();
    for (index, list) in ["$inputs", "$expectations", "$context"].into_iter().enumerate() {
        // Answers with the field whose position is the length of the output.
        let field = format!("(i32.add (local.get {list}) (i32.mul (local.get $length) (i32.const 20)))");
        let plugin =
            scorer(&format!("(return (call $label (i32.load offset=12 {field}) (i32.load offset=16 {field})))"));
        let mut instance = plugin.instantiate(&Options::default()).unwrap();
        for _ in 0..50 {
            let lists = [0, 12, 24].map(|start| {
                let texts = &texts[start..=start + random.usize(..12)];
                texts.iter().map(|text| Field { name: "key", value: Value::Text(text) }).collect::<Vec<_>>()
            });
            let position = "x".repeat(random.usize(..lists[index].len()));
            let expected = Outcome::Label(lists[index][position.len()].value.as_str().into());
            let [inputs, expectations, context] = lists;
            let arguments = Arguments { inputs, expectations, context, ..row(&position) };
            assert_eq!(instance.score(&arguments).map(only), Ok(expected));
        }
    }
}

#[test]
fn a_packed_row_has_the_documented_layout() {
    let plugin = load(&wrap(&module(&[]), WIT, "packed-plugin", StringEncoding::UTF8)).unwrap();
    assert!(plugin.can_score());
    let arguments = Arguments {
        inputs: vec![Field { name: "a", value: Value::Json("1") }, Field { name: "b", value: Value::Text("") }],
        expectations: vec![Field { name: "gold", value: Value::Text("é") }],
        context: vec![Field { name: "tags", value: Value::Json("{}") }],
        ..row("yes")
    };
    let expected = [
        "\0\x01\x01\0\0\0\x01\0\0\0a1",
        "\0\0\x01\0\0\0\0\0\0\0b",
        "\x01\0\0\0\0\0\x03\0\0\0yes",
        "\x02\0\x04\0\0\0\x02\0\0\0goldé",
        "\x03\x01\x04\0\0\0\x02\0\0\0tags{}",
    ];
    let mut instance = plugin.instantiate(&Options::default()).unwrap();
    assert_eq!(instance.score(&arguments).map(only), Ok(Outcome::Label(expected.concat())));
    assert_eq!(instance.score(&Arguments::default()).map(only), Ok(Outcome::Label(String::new())));
}

#[test]
fn a_prediction_is_valid_json() {
    let plugin = plugin(&[]);
    let predict = |value| {
        let arguments = Arguments { inputs: vec![Field { name: "question", value }], ..Arguments::default() };
        on_tokio(async { plugin.instantiate_async(&Options::default()).await?.predict(&arguments).await })
    };
    assert_eq!(predict(Value::Text("a \"b\"")).unwrap().outputs.get(), r#""a \"b\"""#);
    assert_eq!(predict(Value::Json("[1,\n2]")).unwrap().outputs.get(), "[1,2]");
    assert_fails(predict(Value::Json("[1,")), PREDICT_ERROR, "not valid JSON");
}

#[test]
fn only_setup_must_be_exported() {
    let plugin = load(&wrap(&module(&[]), WIT, "scorer", StringEncoding::UTF8)).unwrap();
    assert!(plugin.can_score() && !plugin.can_predict());
    let mut instance = plugin.instantiate(&Options::default()).unwrap();
    assert_fails(instance.total("any", &[1.0]), SCORER_ERROR, "`totalling`");
    assert!(!instance.is_spent());
}

#[test]
fn state_lasts_as_long_as_an_instance() {
    let plugin = scorer(
        "(global.set $kept (i32.add (global.get $kept) (i32.const 1))) (return (call $integer (global.get $kept)))",
    );
    for _ in 0..2 {
        let mut instance = plugin.instantiate(&Options::default()).unwrap();
        assert_eq!([1, 2].map(|_| only(instance.score(&row("")).unwrap())), [1, 2].map(Outcome::Integer));
    }
}

#[test]
fn nan_has_the_same_bits_on_every_processor() {
    let zero = "(f32.convert_i32_u (global.get $kept))";
    let bits = run(&format!("(return (call $integer (i32.reinterpret_f32 (f32.div {zero} {zero}))))"));
    assert_eq!(bits, Ok(Outcome::Integer(0x7fc0_0000)));
}
