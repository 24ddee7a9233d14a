// Each metric over past runs.

import { Chart, type Point } from "./chart";
import type { History, PastRun } from "./data";
import { counted, NOTHING, number, range, signed } from "./format";
import { Section, Table, Terms } from "./parts";

const LISTED_METRICS = 6;

const started = (run: PastRun) => new Date(run.started).toISOString().slice(0, 16).replace("T", " ");

function MetricCard({ metric: { key, unit, points }, runs }: { metric: History["metrics"][number]; runs: PastRun[] }) {
  const drawn = points.flatMap((point, place): Point[] => {
    if (!point) return [];
    const { name, id, series, data } = runs[place];
    const title = `${place + 1}. ${name ?? id}: ${number(point.value, unit)}`;
    // Runs on other data, or of other values in a matrix, are no trend.
    return [{ x: place, y: point.value, ci95: point.ci95, title, series: `${data} ${series}` }];
  });
  const latest = drawn[drawn.length - 1];
  const before = drawn.findLast((point) => point !== latest && point.series === latest.series);
  return (
    <article class="card panel">
      <h3>{key}</h3>
      <p>
        <strong>{number(latest.y, unit)}</strong>
        {before && (
          <span class="quiet">
            {signed(latest.y - before.y, unit)} since run {before.x + 1}
          </span>
        )}
      </p>
      <Chart label={key} points={drawn} height={190} xNames={runs.map((_, place) => `${place + 1}`)} />
    </article>
  );
}

export function HistoryView({ history: { runs, metrics, unlisted } }: { history: History }) {
  const listed = metrics.slice(0, LISTED_METRICS);
  const lines = runs.map((run, place) => [
    <>
      <span class="run">
        <b>{place + 1}</b> {run.name ?? run.id}
      </span>
      <Terms pairs={run.tags.filter(([tag]) => !tag.startsWith("matrix."))} />
    </>,
    started(run),
    run.commit ?? NOTHING,
    `${run.data}, ${counted(run.rows ?? 0, "row")}`,
    ...listed.map(({ points, unit }) => {
      const point = points[place];
      return (
        <span title={point?.ci95 ? `95%: ${range(point.ci95)}` : undefined}>{number(point?.value ?? null, unit)}</span>
      );
    }),
  ]);
  return (
    <>
      <Section id="history" title={`Metrics over ${counted(runs.length, "run")}, oldest first`}>
        <div class="cards wide">
          {metrics.map((metric) => (
            <MetricCard metric={metric} runs={runs} />
          ))}
        </div>
        {unlisted > 0 && <p class="quiet more">Not shown: {counted(unlisted, "more metric")}.</p>}
      </Section>
      <Section id="past-runs" title="Runs">
        <Table
          label="Past runs"
          heads={["Run", "Started (UTC)", "Commit", "Data", ...listed.map(({ key }) => key)]}
          lines={lines.toReversed()}
        />
      </Section>
    </>
  );
}
