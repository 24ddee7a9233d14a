// What `src/report/` writes into the page. All of it is untrusted, so it only ever becomes text.

export type Interval = [number, number];
export type Tone = "good" | "bad" | "error" | "";
export type Texts = [string, string][];
export type Trend = "better" | "worse" | "same" | "unclear";

export interface Report {
  title: string;
  verdict: [string, Tone];
  facts: Texts;
  notes: string[];
  gates: { gate: string; verdict: [string, Tone]; reason: string | null; run: number | null }[];
  /** What each side of a row is called. */
  runs: string[];
  feedback: Feedback[];
  cards: Card[];
  /** With a baseline, which is then the second side. */
  changes: [string, Change][] | null;
  slices: SliceTable[];
  errors: FirstError[];
  ranking: Ranking | null;
  history: History | null;
  untagged: string;
}

export interface Feedback {
  name: string;
  scorer: string;
  unit: string | null;
  /** Whether its values pass and fail. */
  isCheck: boolean;
  hasNumbers: boolean;
}

export interface Card {
  name: string;
  mean: number | null;
  ci95: Interval | null;
  coverage: string;
  metrics: [string, number][];
  /** The one without a value stands for all others. */
  bars: { value: string | null; count: number; passed: boolean | null }[];
  histogram: { count: number; least: number; most: number }[] | null;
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
  verdict: Trend;
  pass_rate?: Change;
}

export interface SliceTable {
  tag: string;
  /** The feedback of the whole table, where its columns are runs. */
  of: string | null;
  columns: string[];
  slices: [value: string, rows: number | null, cells: SliceCell[]][];
}

export type SliceCell = [mean: number | null, ci95: Interval | null, errors: number, change: [number, Trend] | null];

export interface FirstError {
  run: number;
  step: string;
  code: string;
  count: number;
  row: number;
  message: string;
  details: string | null;
}

export interface Ranking {
  runs: RankedRun[];
  ranking: Record<string, Place[]>;
  winner: string | null;
  conclusion: string;
}

export interface RankedRun {
  run_id: string;
  label: string;
  cost: number | null;
  tokens: number | null;
  latency_ms: number | null;
}

export interface Place {
  run_id: string;
  mean: number;
  ci95: Interval | null;
  p_value: number | null;
  standing: "best" | "tied" | "behind" | "too_few_rows";
  rows: number;
  of: "values" | "passes";
  direction: "higher" | "lower";
}

export interface History {
  /** Oldest first. */
  runs: PastRun[];
  /** Each has a point for each run. */
  metrics: { key: string; unit: string | null; points: ({ value: number; ci95: Interval | null } | null)[] }[];
  unlisted: number;
}

export interface PastRun {
  id: string;
  name: string | null;
  started: number;
  commit: string | null;
  data: string;
  rows: number | null;
  tags: Texts;
  /** Its values in a matrix, by which runs are joined into lines. */
  series: string;
}

export interface Row {
  row: number;
  repeat?: number;
  id?: string;
  question?: string;
  inputs: Texts;
  chat?: Message[];
  expectations: Texts;
  tags: Texts;
  session?: [id: string, began: number];
  sides: (Side | null)[];
  /** The feedbacks that changed since the baseline, each with its gain. */
  changes?: [string, number][];
}

export interface Side {
  output: string | null;
  /** The answer text, where it is only a part of the output. */
  answer?: string;
  scores: Score[];
  chat?: Message[];
  documents?: Texts;
  calls?: ToolUse[];
  /** Depth first. */
  spans?: Span[];
  /** Where they differ from the first side's. */
  expectations?: Texts;
}

export interface Score {
  name: string;
  value: string;
  number?: number;
  passed?: boolean;
  kind: "verdict" | "number" | "label" | "structured" | "error";
  rationale?: string;
  details?: string;
}

export interface Message {
  role: "system" | "user" | "assistant" | "tool";
  text: string;
  calls?: ToolUse[];
}

export interface ToolUse {
  name: string;
  arguments: string | null;
  result: string | null;
  error: string | null;
}

export interface Span {
  name: string;
  kind: string;
  depth: number;
  start: number;
  end: number;
  error?: string;
  parts: Texts;
}

export const report: Report = JSON.parse(document.getElementById("report")?.textContent ?? "");
export const feedbackByName = new Map(report.feedback.map((feedback) => [feedback.name, feedback]));

/** A block is a JSON list of rows, in gzip and then Base64. */
async function unpack(block: Element): Promise<Row[]> {
  const packed = await fetch(`data:application/gzip;base64,${block.textContent}`);
  block.remove();
  return new Response(packed.body?.pipeThrough(new DecompressionStream("gzip"))).json();
}

/** All rows, in the dataset's order. */
export async function loadRows(): Promise<Row[]> {
  const blocks = await Promise.all([...document.querySelectorAll("script.rows")].map(unpack));
  return blocks.flat().sort((left, right) => left.row - right.row || (left.repeat ?? 0) - (right.repeat ?? 0));
}
