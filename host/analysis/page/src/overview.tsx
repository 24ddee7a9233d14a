// All that stands above the rows.

import { go, jumpTo } from "./address";
import { CardView } from "./cards";
import { type Change, type FirstError, report } from "./data";
import { number, pValue, signed, trendTone, unitOf } from "./format";
import { Badge, Details, Link, Prose, Section, Table, Track } from "./parts";
import { RankingView } from "./ranking";
import { Slices } from "./slices";

function changeLine(name: string, change: Change) {
  const { of, ci95, direction } = change;
  const unit = of === "values" ? unitOf(name) : null;
  const tone = trendTone(change.verdict);
  const reach = 1.15 * Math.max(...(ci95 ?? []).map(Math.abs), Number.MIN_VALUE);
  const rows = (kind: "improved" | "regressed", order: string) => (
    <Link onClick={() => jumpTo({ kind, feedback: name, sort: `${order}:${name}` })}>{number(change[kind])}</Link>
  );
  return [
    <>
      {name}
      {direction === "lower" && <small> lower is better</small>}
      {of === "passes" && <small> pass rate</small>}
    </>,
    number(change.base, unit),
    number(change.candidate, unit),
    <Badge tone={tone}>{signed(change.delta, unit)}</Badge>,
    ci95 && (
      <span class="estimate">
        <Track stretch={ci95} point={0} scale={[-reach, reach]} tone={tone} />
        {signed(ci95[0])} to {signed(ci95[1])}
      </span>
    ),
    pValue(change.p_value),
    rows("improved", "gain"),
    rows("regressed", "loss"),
  ];
}

function Changes({ changes }: { changes: [string, Change][] }) {
  const heads = ["Feedback", "Baseline", "This run", "Change", "95% interval", "p", "Improved", "Regressed"];
  const lines = changes.flatMap(([name, change]) =>
    (change.pass_rate ? [change, change.pass_rate] : [change]).map((one) => changeLine(name, one)),
  );
  return <Table label="Changes" heads={heads} lines={lines} />;
}

function ErrorView({ error }: { error: FirstError }) {
  const run = report.ranking ? `${error.run}` : undefined;
  return (
    <li>
      <p>
        <Badge tone="error">{error.code}</Badge> {error.step}
        {run && ` in ${report.runs[error.run]}`}:{" "}
        <Link onClick={() => jumpTo({ kind: "errors", q: error.code, run })}>{number(error.count)} in all</Link>, first
        on <Link onClick={() => go({ row: `${error.row}` })}>row {error.row}</Link>
      </p>
      <p class="text">{error.message}</p>
      <Details text={error.details} />
    </li>
  );
}

export function Overview() {
  const { notes, gates, cards, changes, slices, errors, ranking } = report;
  return (
    <>
      {notes.length > 0 && (
        <ul id="notes">
          {notes.map((note) => (
            <li>
              <Prose text={note} />
            </li>
          ))}
        </ul>
      )}
      {ranking && <RankingView ranking={ranking} />}
      {gates.length > 0 && (
        <Section id="gates" title="Gates">
          <ul class="panel list">
            {gates.map(({ gate, verdict: [word, tone], reason, run }) => (
              <li>
                <Badge tone={tone}>{word}</Badge>
                {run !== null && <span>{report.runs[run]}</span>}
                <code>{gate}</code>
                <span class="quiet">
                  <Prose text={reason} />
                </span>
              </li>
            ))}
          </ul>
        </Section>
      )}
      {cards.length > 0 && (
        <Section id="cards" title="Metrics">
          <div class="cards">
            {cards.map((card) => (
              <CardView card={card} />
            ))}
          </div>
        </Section>
      )}
      {changes && changes.length > 0 && (
        <Section id="changes" title="Against the baseline">
          <Changes changes={changes} />
        </Section>
      )}
      {slices.length > 0 && (
        <Section id="slices" title="Slices">
          <div class="stack">
            {slices.map((table) => (
              <Slices table={table} />
            ))}
          </div>
        </Section>
      )}
      {errors.length > 0 && (
        <Section id="errors" title="Errors">
          <ul class="panel list">
            {errors.map((error) => (
              <ErrorView error={error} />
            ))}
          </ul>
        </Section>
      )}
    </>
  );
}
