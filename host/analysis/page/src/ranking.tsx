// Several runs from best to worst, and what each costs.

import { useState } from "preact/hooks";
import { jumpTo } from "./address";
import { Chart, type Point } from "./chart";
import { type Interval, type Place, type RankedRun, type Ranking, report, type Tone } from "./data";
import { number, pValue, range, unitOf } from "./format";
import { Badge, Link, Prose, Section, Select, Table, Track } from "./parts";
import { rankOrder } from "./query";

const STANDINGS: Record<Place["standing"], [string, Tone]> = {
  best: ["best", "good"],
  tied: ["cannot be told from the best", ""],
  behind: ["behind", "bad"],
  too_few_rows: ["too few rows", "error"],
};

const EXPENSES = [
  { key: "cost", name: "Cost", axis: "Cost of the whole run", unit: null },
  { key: "tokens", name: "Tokens", axis: "Tokens of the whole run", unit: null },
  { key: "latency_ms", name: "Median latency", axis: "Median latency, in milliseconds", unit: "ms" },
] as const;

/** A run has one number in the tables, the plot and the rows. */
export const runNumber = (run: number) => rankOrder.indexOf(run) + 1;

export const RunName = ({ run }: { run: number }) => (
  <span class="run">
    {report.ranking && <b>{runNumber(run)}</b>} {report.runs[run]}
  </span>
);

const runOf = (runs: RankedRun[], place: Place) => runs.findIndex((run) => run.run_id === place.run_id);
const expensesOf = (runs: RankedRun[]) => EXPENSES.filter(({ key }) => runs.some((run) => run[key] !== null));
const unitIn = (name: string, places: Place[]) => (places[0].of === "values" ? unitOf(name) : null);

function Places({ name, places, runs }: { name: string; places: Place[]; runs: RankedRun[] }) {
  const expenses = expensesOf(runs);
  const unit = unitIn(name, places);
  const ends = places.flatMap((place) => place.ci95 ?? [place.mean]);
  const scale: Interval = [Math.min(...ends), Math.max(...ends)];
  const lines = places.map((place) => {
    const run = runOf(runs, place);
    const [standing, tone] = STANDINGS[place.standing];
    return [
      <Link onClick={() => jumpTo({ run: `${run}`, feedback: name })}>
        <RunName run={run} />
      </Link>,
      <span class="estimate">
        <Track stretch={place.ci95 ?? [place.mean, place.mean]} point={place.mean} scale={scale} tone={tone} />
        {number(place.mean, unit)}
      </span>,
      place.ci95 && range(place.ci95),
      <Badge tone={tone}>{standing}</Badge>,
      pValue(place.p_value),
      number(place.rows),
      ...expenses.map((expense) => number(runs[run][expense.key], expense.unit)),
    ];
  });
  const aside =
    places[0].of === "passes" ? " (pass rate)" : places[0].direction === "lower" ? " (lower is better)" : "";
  const heads = [name + aside, "Mean", "95% interval", "Standing", "p", "Rows", ...expenses.map((one) => one.name)];
  return <Table label={name} heads={heads} lines={lines} />;
}

function QualityAndCost({ ranking: { runs, ranking }, names }: { ranking: Ranking; names: string[] }) {
  const expenses = expensesOf(runs);
  const [name, setName] = useState(names[0]);
  const [key, setKey] = useState<string | undefined>(expenses[0]?.key);
  const expense = expenses.find((one) => one.key === key);
  if (!expense || !name) return null;
  const points = ranking[name].flatMap((place): Point[] => {
    const run = runOf(runs, place);
    const x = runs[run][expense.key];
    if (x === null) return [];
    const title = `${runs[run].label}: ${number(place.mean, unitIn(name, ranking[name]))} for ${number(x, expense.unit)}`;
    return [
      { x, y: place.mean, ci95: place.ci95, title, mark: `${runNumber(run)}`, tone: STANDINGS[place.standing][1] },
    ];
  });
  return (
    <Section id="plot" title="Quality against cost">
      <div class="panel figure">
        <div class="controls">
          <Select label="Quality" value={name} options={names.map((one) => [one, one])} onChange={setName} />
          against
          <Select label="Cost" value={key} options={expenses.map((one) => [one.key, one.name])} onChange={setKey} />
        </div>
        {points.length > 0 && (
          <Chart label={`${name} against ${expense.name}`} points={points} height={300} xTitle={expense.axis} />
        )}
        <ul class="legend">
          {rankOrder.map((run) => (
            <li>
              <RunName run={run} />
            </li>
          ))}
        </ul>
      </div>
    </Section>
  );
}

export function RankingView({ ranking }: { ranking: Ranking }) {
  const names = report.feedback.map(({ name }) => name).filter((name) => Object.hasOwn(ranking.ranking, name));
  return (
    <>
      <p id="conclusion" class={ranking.winner ? "good" : ""}>
        <Prose text={ranking.conclusion} />
      </p>
      <Section id="ranking" title="Ranking">
        <div class="stack">
          {names.map((name) => (
            <Places name={name} places={ranking.ranking[name]} runs={ranking.runs} />
          ))}
        </div>
        <p class="quiet more">
          Each run is tested against the best on the same rows, so it can be behind although their intervals overlap.
        </p>
      </Section>
      <QualityAndCost ranking={ranking} names={names} />
    </>
  );
}
