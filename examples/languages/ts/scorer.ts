import { scorer } from "scorebox";

const needs = ["answer", "expectations.expected_response"] as const;

// White space as the built-ins and Python see it. `trim` and `\s` differ on a few characters.
const VISIBLE = String.raw`[^\p{White_Space}\x1c-\x1f]`;
const WORD = new RegExp(`${VISIBLE}+`, "gu");
const TRIMMED = new RegExp(`${VISIBLE}(?:.*${VISIBLE})?`, "su");

const normalised = (text: unknown) => TRIMMED.exec(String(text).toLowerCase())?.[0];
const words = (text: unknown) => new Set(String(text).toLowerCase().match(WORD));

export const exact_match_ts = scorer({
  description: "True when the answer is the expected response, but for case and surrounding space.",
  needs,
  score: ({ answer, expectations }) => normalised(answer) === normalised(expectations.expected_response),
});

export const token_overlap_ts = scorer({
  description: "The share of all distinct words that both the answer and the expected response have.",
  needs,
  feedback: [{ min: 0, max: 1 }],
  score({ answer, expectations }) {
    const [given, expected] = [words(answer), words(expectations.expected_response)];
    const shared = given.intersection(expected).size;
    const all = given.size + expected.size - shared;
    return all === 0 ? 1 : shared / all;
  },
});
