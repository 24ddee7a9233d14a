// What `overview.rs` and `rows.rs` write into the page.

export type Interval = [number, number];
export type Tone = "good" | "bad" | "error" | "";
export type Fields = [string, string][];

/** What an element can be made of. Whatever is absent is left out. */
export type Content = Node | string | false | null | undefined | Content[];

export interface Report {
  title: string;
  verdict: [string, Tone];
  facts: Fields;
  notes: string[];
  gates: { gate: string; verdict: [string, Tone]; reason: string | null }[];
  cards: Card[];
  changes: [string, Change][] | null;
  slices: Slices[];
  errors: FirstError[];
  untagged: string;
}

export interface Card {
  name: string;
  scorer: string;
  mean: number | null;
  ci95: Interval | null;
  coverage: string;
  metrics: Fields;
  /** Whether its values pass and fail. */
  isCheck: boolean;
  /** A histogram has a range. */
  chart: { bins: Bin[]; range?: [string, string] };
}

export interface Bin {
  label: string;
  count: number;
  tone: Tone;
}

export interface Change {
  of: "values" | "passes";
  base: number;
  candidate: number;
  delta: number;
  ci95: Interval | null;
  p_value: number | null;
  improved: number;
  regressed: number;
  direction: "higher" | "lower";
  verdict: "better" | "worse" | "same" | "unclear";
  pass_rate?: Change;
}

export interface Slices {
  tag: string;
  /** There is an estimate for each card. */
  slices: { value: string; rows: number; estimates: Estimate[] }[];
}

export interface Estimate {
  mean: number | null;
  ci95: Interval | null;
  errors: number;
  change: Change | null;
}

export interface FirstError {
  step: string;
  code: string;
  count: number;
  row: number;
  message: string;
  details: string | null;
}

export interface Row {
  row: number;
  repeat: number | null;
  id: string | null;
  inputs: Fields;
  expectations: Fields;
  tags: Fields;
  run: Side;
  base?: Side | null;
  changes?: [string, "improved" | "regressed"][];
}

export interface Side {
  output: string | null;
  /** The answer text, where it is only a part of the output. */
  answer: string | null;
  scores: Score[];
  /** Depth first. */
  spans: Span[];
  /** Those of the baseline, where they differ. */
  expectations?: Fields;
}

export interface Score {
  name: string;
  value: string;
  tone: Tone;
  rationale: string | null;
  details?: string | null;
  /** Whether it is an error that counts as a failure. */
  fails?: boolean;
}

export interface Span {
  name: string;
  kind: string;
  depth: number;
  start: number;
  end: number;
  failed: boolean;
  parts: Fields;
}
