use crate::*;

#[test]
fn token_overlap_is_jaccard_of_the_best_reference() {
    assert_eq!(value("token_overlap", "The cat the CAT sat", "the cat ran"), 0.5);
    assert_eq!(value("token_overlap", "a b", json!(["a c", "b a", "d"])), 1.0);
    assert_eq!(value("token_overlap", " ", ""), 1.0);
    assert_eq!(value("token_overlap", "", "a"), 0.0);
}

#[test]
fn token_f1_drops_articles_and_punctuation() {
    assert_eq!(value("token_f1", "The Eiffel Tower!", "eiffel tower"), 1.0);
    assert_eq!(value("token_f1", "the U.S. theatre", "US"), 2.0 / 3.0);
    assert_eq!(value("token_f1", "x x y", "x y y"), 2.0 / 3.0);
    assert_eq!((value("token_f1", "a", "the"), value("token_f1", "", " ")), (0.0, 1.0));
    assert!(passes("token_f1", json!({ "tokenizer": "squad" }), &pair("a", "the")));
    assert_eq!(value("token_f1", "北京。", "南京"), 0.5);
}

#[test]
fn edit_similarity_counts_code_points() {
    assert_close(value("edit_similarity", "kitten", "sitting"), 4.0 / 7.0);
    assert_eq!(value("edit_similarity", "今天天气", "明天天气"), 0.75);
    assert_eq!((value("edit_similarity", "", ""), value("edit_similarity", "", "a")), (1.0, 0.0));
}

#[test]
fn every_script_earns_full_and_partial_credit() {
    for text in ["今天天气很好", "नमस्ते दुनिया", "Привет, мир", "안녕 세상", "สวัสดีชาวโลก"]
    {
        assert_eq!(numbers(score("rouge", json!({}), &pair(text, text))), [1.0; 3], "{text}");
        assert_eq!((value("bleu", text, text), value("chrf", text, text)), (100.0, 100.0), "{text}");
    }
    assert_eq!(value("rouge", "नमस्ते दुनिया", "नमस्ते दोस्त"), 0.5);
    let row = pair("今天天气很好", "今天天气不好");
    assert_eq!(numbers(score("rouge", json!({}), &row)), [5.0 / 6.0, 0.6, 5.0 / 6.0]);
    assert_close(numbers(score("bleu", json!({}), &row))[0], 53.7285);
    assert_eq!(numbers(score("bleu", json!({ "tokenizer": "13a" }), &row)), [0.0]);
}

#[test]
fn the_ascii_tokenizer_drops_other_letters_and_warns() {
    let mut rouge = checks::plugin().scorer("rouge", json!({ "tokenizer": "ascii" })).unwrap();
    assert_eq!(numbers(rouge.score(&pair("今天", "今天"))), [0.0; 3]);
    assert!(serde_json::to_value(rouge.plan()).unwrap()["warnings"][0].is_string());
}

#[test]
fn a_short_sentence_can_reach_the_maximum_but_a_short_corpus_cannot() {
    let mut bleu = checks::plugin().scorer("bleu", json!({})).unwrap();
    let feedback = bleu.score(&pair("Central Plaza", "Central Plaza")).unwrap();
    assert_eq!(feedback, [Feedback::new(100.0).counts(&[2, 2, 2, 1, 0, 0, 2, 1, 0, 0])]);
    assert_eq!(bleu.total("bleu", &[2.0, 2.0, 2.0, 1.0, 0.0, 0.0, 2.0, 1.0, 0.0, 0.0]), Ok(0.0));
}

#[test]
fn a_text_of_two_sentences_is_one_reference() {
    let reference = "The train left at noon. It arrived before dark.";
    assert!((value("bleu", "The train left at noon. Nobody waved.", reference) - 48.88).abs() < 0.005);
}
