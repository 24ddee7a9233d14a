//! The code in a chat answer.

use std::borrow::Cow;

const FENCE: &str = "```";
/// A fence that is indented further is within the code, as in a docstring.
const MAX_INDENT: usize = 3;

struct Block {
    language: String,
    code: String,
    is_closed: bool,
}

/// The last fenced block that `is_wanted`, else the longest; or all of an answer that has none.
///
/// Blocks marked with one of `languages` go before unmarked ones, which often hold an example's output.
pub fn code_in<'a>(answer: &'a str, languages: &[&str], is_wanted: impl Fn(&str) -> bool) -> Cow<'a, str> {
    let blocks = blocks_of(answer, languages);
    // A completion of a prompt that opened the block has only its end.
    if let [Block { language, code, is_closed: false }] = &blocks[..]
        && let Some((before, _)) = answer.split_once(FENCE)
        && language.is_empty()
        && !before.trim().is_empty()
        && !is_wanted(code)
    {
        return before.into();
    }
    let is_marked = |block: &Block| languages.contains(&block.language.as_str());
    let (marked, others): (Vec<Block>, Vec<Block>) = blocks.into_iter().partition(is_marked);
    let candidates = if marked.is_empty() { others } else { marked };
    let wanted = candidates.iter().rev().find(|block| is_wanted(&block.code));
    let chosen = wanted.or_else(|| candidates.iter().max_by_key(|block| block.code.len()));
    chosen.map_or(answer.into(), |block| block.code.clone().into())
}

fn blocks_of(answer: &str, languages: &[&str]) -> Vec<Block> {
    let mut blocks = Vec::new();
    let mut lines = answer.lines();
    while let Some(line) = lines.next() {
        let Some((before, rest)) = line.split_once(FENCE) else { continue };
        let indent = before.len() - before.trim_start().len();
        if indent > MAX_INDENT {
            continue;
        }
        let rest = rest.trim_start_matches('`');
        let fence = &line[before.len()..line.len() - rest.len()];
        if let Some((inside, _)) = rest.split_once(FENCE) {
            let marked = inside.split_once(' ').filter(|(word, _)| languages.contains(&word.to_lowercase().as_str()));
            let (language, code) = marked.unwrap_or(("", inside));
            blocks.push(Block { language: language.to_lowercase(), code: code.trim().to_owned(), is_closed: true });
            continue;
        }
        let language = rest.split_whitespace().next().unwrap_or_default().to_lowercase();
        let mut block = Block { language, code: String::new(), is_closed: false };
        for line in lines.by_ref() {
            let spaces = line.len() - line.trim_start_matches(' ').len();
            let last = line.trim_end().strip_suffix(fence).filter(|_| spaces <= indent + MAX_INDENT);
            block.code.extend([last.unwrap_or(line).get(spaces.min(indent)..).unwrap_or_default(), "\n"]);
            if last.is_some() {
                block.is_closed = true;
                break;
            }
        }
        blocks.push(block);
    }
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_solution_is_found_among_prose_and_examples() {
        for (answer, expected) in [
            ("Try:\n```Python\ndef f(): 1\n```\nUse it:\n```python\nprint(f())\n```\n```\n1\n```", "def f(): 1"),
            ("```py\ndef f(): 1\n```\nBetter:\n```py\ndef f(): 2\n```", "def f(): 2"),
            ("1. This:\r\n   ```\r\n   def f():\r\n       1\r\n   ```", "def f():\n    1"),
            ("Here: ```python\ndef f(): 1```", "def f(): 1"),
            ("```python def f(): 1```", "def f(): 1"),
            ("Cut off:\n```\ndef f(): 1", "def f(): 1"),
            ("    return 1\n```\nThat is all.", "    return 1"),
            ("def f():\n    '''\n    ```\n    x\n    ```'''", "def f():\n    '''\n    ```\n    x\n    ```'''"),
        ] {
            assert_eq!(code_in(answer, &["python", "py"], |code| code.contains("def f")).trim_end(), expected);
        }
    }
}
