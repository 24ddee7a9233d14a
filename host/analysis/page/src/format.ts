// Numbers and values as people read them.

import { feedbackByName, type Interval, type Row, type Score, type Side, type Tone, type Trend } from "./data";

export const NOTHING = "–";

const fourDecimals = new Intl.NumberFormat("en", { maximumFractionDigits: 4 });
const oneDecimal = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });

export function number(value: number | null, unit?: string | null): string {
  if (value === null) return NOTHING;
  const size = Math.abs(value);
  const format = size < (unit ? 10 : 100) ? fourDecimals : oneDecimal;
  const digits = (size > 0 && size < 0.001) || size >= 1e12 ? value.toExponential(2) : format.format(value + 0);
  return unit ? `${digits} ${unit}` : digits;
}

export const signed = (value: number, unit?: string | null) => (value > 0 ? "+" : "") + number(value, unit);

export const range = ([low, high]: Interval, unit?: string | null) => `${number(low)} to ${number(high, unit)}`;

export const counted = (count: number, noun: string) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const pValue = (value: number | null) => (value !== null && value < 0.001 ? "< 0.001" : number(value));

export const unitOf = (name: string) => feedbackByName.get(name)?.unit;

export const percent = (share: number) => `${Math.max(0, Math.min(1, share || 0)) * 100}%`;

export function trendTone(trend: Trend): Tone {
  if (trend === "better") return "good";
  return trend === "worse" ? "bad" : "";
}

export function passTone(passed: boolean | null | undefined): Tone {
  if (passed === null || passed === undefined) return "";
  return passed ? "good" : "bad";
}

export const scoreTone = (score: Score): Tone => (score.kind === "error" ? "error" : passTone(score.passed));

/** The word of a verdict is the one on its card, whether the scorer gave true, `yes` or `pass`. */
export function scoreText(score: Score): string {
  if (score.kind === "number") return number(score.number ?? null, unitOf(score.name));
  if (score.kind !== "verdict") return score.value;
  if (score.passed === undefined) return score.number ? "yes" : "no";
  return score.passed ? "pass" : "fail";
}

/** What the address calls a row. */
export const rowKey = (row: Row) => (row.repeat === undefined ? `${row.row}` : `${row.row}.${row.repeat}`);

export const questionOf = (row: Row) => row.question ?? row.inputs.map(([, text]) => text).join(" · ");

export const answerOf = (side: Side | null) => side?.answer ?? side?.output ?? "";
