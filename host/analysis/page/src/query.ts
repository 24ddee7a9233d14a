// Which rows a view takes, and in what order.

import type { View } from "./address";
import { feedbackByName, report, type Row, type Score, type Side } from "./data";
import { scoreText } from "./format";
import { mentioning } from "./search";

type Test = (row: Row) => boolean;

const hasChecks = report.feedback.some((feedback) => feedback.isCheck);

/** The places of the runs, best first on the first feedback. */
export const rankOrder: number[] = (() => {
  const { runs = [], ranking = {} } = report.ranking ?? {};
  const first = report.feedback.find(({ name }) => Object.hasOwn(ranking, name));
  const ranked = first ? ranking[first.name].map((place) => runs.findIndex((run) => run.run_id === place.run_id)) : [];
  return [...new Set([...ranked, ...runs.keys()])];
})();

/** The sides that are on show, from left to right. */
export function shownSides(view: View): number[] {
  if (view.run && report.runs[Number(view.run)] !== undefined) return [Number(view.run)];
  if (report.ranking) return rankOrder;
  return report.changes ? [1, 0] : [0];
}

/** The sides that filters and sorting go by. A baseline is only there to be looked at. */
const judgedSides = (view: View) => (report.ranking ? shownSides(view) : [0]);

/** An error of a call or a prediction stands for what it prevented. */
export const isAbout = (score: Score, name: string) =>
  score.name === name ||
  (score.kind === "error" && (score.name === "predict" || score.name === feedbackByName.get(name)?.scorer));

const hasScore = (side: Side | null, name: string | undefined, test: (score: Score) => boolean) =>
  side?.scores.some((score) => test(score) && (!name || isAbout(score, name))) ?? false;

const hasFailed = (side: Side | null, name?: string) => hasScore(side, name, (score) => score.passed === false);

function hasChange(row: Row, name: string | undefined, test: (gain: number) => boolean) {
  // Measurements move on nearly every row, so unless one is chosen, only a changed verdict is a flip.
  const counts = (changed: string) =>
    name ? changed === name : !hasChecks || hasFailed(row.sides[0], changed) !== hasFailed(row.sides[1], changed);
  return row.changes?.some(([changed, gain]) => test(gain) && counts(changed)) ?? false;
}

/** Whether the runs disagree: on the feedback `name`, or else on any check. */
function differs(row: Row, name: string | undefined) {
  const counts = (score: Score) => (name ? isAbout(score, name) : !hasChecks || score.passed !== undefined);
  const outcome = (side: Side | null) =>
    side?.scores
      .filter(counts)
      .map((score) => (name || !hasChecks ? score.value : score.passed))
      .join();
  const first = outcome(row.sides[0]);
  return row.sides.some((side, place) => place > 0 && outcome(side) !== first);
}

function kindTests(view: View): Record<string, Test> {
  const name = view.feedback;
  const sides = judgedSides(view);
  return {
    all: () => true,
    failed: (row) => sides.some((side) => hasFailed(row.sides[side], name)),
    errors: (row) => sides.some((side) => hasScore(row.sides[side], name, (score) => score.kind === "error")),
    ...(report.ranking && { differ: (row) => differs(row, name) }),
    ...(report.changes && {
      flipped: (row) => hasChange(row, name, () => true),
      improved: (row) => hasChange(row, name, (gain) => gain > 0),
      regressed: (row) => hasChange(row, name, (gain) => gain < 0),
    }),
  };
}

/** What a card's bar calls the value of `score`. */
export function valueKey(score: Score): string {
  if (score.kind === "error" || score.kind === "structured") return score.kind;
  return score.kind === "number" ? `${score.number}` : scoreText(score);
}

function valueTest(view: View): Test | undefined {
  const { feedback, value, min, max } = view;
  if (!feedback || !(value || min || max)) return undefined;
  const isWithin = (found: number | undefined) =>
    found !== undefined && (!min || found >= Number(min)) && (!max || found <= Number(max));
  const matches = (score: Score) =>
    value ? valueKey(score) === value || score.number === Number(value) : isWithin(score.number);
  const sides = judgedSides(view);
  return (row) => sides.some((side) => hasScore(row.sides[side], feedback, matches));
}

function sliceTest(slice: string): Test {
  const [, tag, value] = slice.match(/^(.*?)=(.*)$/s) ?? [];
  const labelOf = (row: Row) => (tag === "session" && row.session?.[0]) || row.tags.find(([name]) => name === tag)?.[1];
  return (row) => (labelOf(row) ?? report.untagged) === value;
}

/** The rows of each kind, among those that the other filters take. */
export function filtered(rows: Row[], view: View): Map<string, Row[]> {
  const query = view.q?.trim();
  const tests = [
    view.session && ((row: Row) => row.session?.[0] === view.session),
    view.slice && sliceTest(view.slice),
    valueTest(view),
    query && mentioning(query, shownSides(view)),
  ].filter((test) => !!test);
  const taken = tests.length ? rows.filter((row) => tests.every((test) => test(row))) : rows;
  return new Map(Object.entries(kindTests(view)).map(([kind, test]) => [kind, taken.filter(test)]));
}

function meanOf(row: Row, name: string, sides: number[]): number {
  let sum = 0;
  let count = 0;
  for (const side of sides) {
    for (const score of row.sides[side]?.scores ?? []) {
      if (score.name !== name || score.number === undefined) continue;
      sum += score.number;
      count += 1;
    }
  }
  return sum / count;
}

/** Rows without the value come last. */
export function sorted(rows: Row[], view: View): Row[] {
  const [, order, name] = view.sort?.match(/^(low|high|loss|gain):(.*)$/s) ?? [];
  if (!order && !view.session) return rows;
  const sides = judgedSides(view);
  const keyOf = (row: Row) => {
    if (!order) return row.session?.[1] ?? 0;
    const isOfChange = order === "loss" || order === "gain";
    const key = isOfChange ? (row.changes?.find(([changed]) => changed === name)?.[1] ?? 0) : meanOf(row, name, sides);
    if (Number.isNaN(key)) return Number.MAX_VALUE;
    return order === "low" || order === "loss" ? key : -key;
  };
  const keys = Float64Array.from(rows, keyOf);
  const places = [...rows.keys()].sort((left, right) => keys[left] - keys[right]);
  return places.map((place) => rows[place]);
}
