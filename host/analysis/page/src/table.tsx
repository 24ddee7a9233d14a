// One page of rows: a column for each feedback or, in a ranking, for each run.

import type { ComponentChildren } from "preact";
import { go, type View } from "./address";
import { report, type Row, type Side } from "./data";
import { answerOf, NOTHING, questionOf, rowKey } from "./format";
import { Badge, type Head, ScoreBadge, Table } from "./parts";
import { isAbout, shownSides } from "./query";
import { runNumber } from "./ranking";

const SHOWN_CHARS = 300;
const SHOWN_SCORES = 3;

const Clamp = ({ text }: { text: string }) => <div class="clamp">{text.slice(0, SHOWN_CHARS)}</div>;

function Scores({ side, name }: { side: Side | null; name: string }) {
  const scores = side?.scores.filter((score) => isAbout(score, name)) ?? [];
  if (scores.length === 0) return <span class="quiet">{NOTHING}</span>;
  return (
    <span class="scores">
      {scores.slice(0, SHOWN_SCORES).map((score) => (
        <ScoreBadge score={score} />
      ))}
      {scores.length > SHOWN_SCORES && `+${scores.length - SHOWN_SCORES}`}
    </span>
  );
}

function leadingCells(row: Row, sides: number[]): ComponentChildren[] {
  const key = rowKey(row);
  return [
    <button type="button" class="link" data-row={key} aria-label={`Open row ${key}`}>
      {key}
    </button>,
    <>
      <Clamp text={questionOf(row)} />
      {row.session && <small class="session">Conversation {row.session[0]}</small>}
      {sides.some((side) => row.sides[side]?.expectations) && <Badge tone="error">reference changed</Badge>}
    </>,
  ];
}

function GridCell({ side, names }: { side: Side | null; names: string[] }) {
  return (
    <>
      <Clamp text={answerOf(side)} />
      <div class="marks">
        {names.map((name) => (
          <span>
            {names.length > 1 && <small>{name} </small>}
            <Scores side={side} name={name} />
          </span>
        ))}
      </div>
    </>
  );
}

function sortingHead(name: string, view: View): Head {
  const order = { [`low:${name}`]: "ascending" as const, [`high:${name}`]: "descending" as const }[view.sort ?? ""];
  return { name, order, onSort: () => go({ sort: `${order === "ascending" ? "high" : "low"}:${name}`, page: "" }) };
}

export function RowTable({ rows, view }: { rows: Row[]; view: View }) {
  const sides = shownSides(view);
  const names = report.feedback.map(({ name }) => name);
  if (report.ranking && sides.length > 1) {
    const marked = view.feedback ? [view.feedback] : names;
    const heads = ["Row", "Inputs", ...sides.map((side) => `${runNumber(side)}. ${report.runs[side]}`)];
    const cells = (row: Row) => sides.map((side) => <GridCell side={row.sides[side]} names={marked} />);
    return <Table label="Rows" heads={heads} lines={rows.map((row) => [...leadingCells(row, sides), ...cells(row)])} />;
  }
  const outputs = sides.length > 1 ? sides.map((side) => report.runs[side]) : ["Output"];
  const lines = rows.map((row) => [
    ...leadingCells(row, sides),
    ...sides.map((side) => <Clamp text={answerOf(row.sides[side])} />),
    ...names.map((name) =>
      sides.map((side, place) => (
        <>
          {place > 0 && <span class="quiet"> → </span>}
          <Scores side={row.sides[side]} name={name} />
        </>
      )),
    ),
  ]);
  return (
    <Table
      label="Rows"
      heads={["Row", "Inputs", ...outputs, ...names.map((name) => sortingHead(name, view))]}
      lines={lines}
    />
  );
}
