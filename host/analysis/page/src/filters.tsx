// The controls above the rows.

import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { go, jumpTo, type View } from "./address";
import { feedbackByName, report, type Row, type Texts } from "./data";
import { number } from "./format";
import { Link, Select } from "./parts";
import { rankOrder, valueKey } from "./query";

const TYPING_MS = 60;
const MAX_VALUES = 200;

const filter = (changes: View, options?: { replace: boolean }) => go({ ...changes, page: undefined }, options);

/** An input whose text goes into the address under `name`, once typing pauses. */
function Typed(props: { name: "q" | "min" | "max"; view: View; id: string; label: string; placeholder: string }) {
  const kept = props.view[props.name] ?? "";
  const [text, setText] = useState(kept);
  const timer = useRef(0);
  useEffect(() => setText(kept), [kept]);
  const onInput = ({ currentTarget: { value } }: { currentTarget: HTMLInputElement }) => {
    setText(value);
    clearTimeout(timer.current);
    timer.current = window.setTimeout(() => filter({ [props.name]: value }, { replace: kept !== "" }), TYPING_MS);
  };
  const shared = { id: props.id, "aria-label": props.label, placeholder: props.placeholder, value: text, onInput };
  return props.name === "q" ? <input type="search" {...shared} /> : <input type="number" step="any" {...shared} />;
}

function ValueFilter({ view, rows, name }: { view: View; rows: Row[]; name: string }) {
  const hasNumbers = feedbackByName.get(name)?.hasNumbers;
  const values = useMemo(() => {
    const found = new Set<string>();
    for (const row of hasNumbers ? [] : rows) {
      for (const side of row.sides) {
        for (const score of side?.scores ?? []) if (score.name === name) found.add(valueKey(score));
      }
      if (found.size > MAX_VALUES) break;
    }
    return [...found].sort();
  }, [rows, name]);
  if (hasNumbers && !view.value) {
    return (
      <>
        <Typed name="min" view={view} id="min" label="Least value" placeholder="From" />
        <Typed name="max" view={view} id="max" label="Greatest value" placeholder="To" />
      </>
    );
  }
  const offered = [...new Set([...values, view.value ?? ""])].filter((value) => value);
  const options: Texts = [["", "Any value"], ...offered.map((value): Texts[number] => [value, value])];
  return (
    <Select id="value" label="Value" value={view.value} options={options} onChange={(value) => filter({ value })} />
  );
}

const feedbackOptions: Texts = [
  ["", "Any feedback"],
  ...report.feedback.map(({ name }): Texts[number] => [name, name]),
];

const sliceOptions: Texts = [
  ["", "All slices"],
  ...new Map(
    report.slices.flatMap(({ tag, slices }) =>
      slices.map(([value]) => [`${tag}=${value}`, `${tag}: ${value}`] as const),
    ),
  ),
];

const ORDERS = [
  ["low", "lowest first"],
  ["high", "highest first"],
  ...(report.changes
    ? [
        ["loss", "most regressed"],
        ["gain", "most improved"],
      ]
    : []),
];
const sortOptions: Texts = [
  ["", "Dataset order"],
  ...report.feedback.flatMap(({ name }) =>
    ORDERS.map(([order, words]): Texts[number] => [`${order}:${name}`, `${name}, ${words}`]),
  ),
];

const runOptions: Texts = report.ranking
  ? [["", "All runs"], ...rankOrder.map((run): Texts[number] => [`${run}`, report.runs[run]])]
  : [
      ["", "Side by side"],
      ["0", "This run only"],
    ];

export function Filters({ view, rows, kinds }: { view: View; rows: Row[] | null; kinds: Map<string, Row[]> }) {
  const chosen = view.kind && kinds.has(view.kind) ? view.kind : "all";
  const isFiltered = [view.q, view.kind, view.feedback, view.slice, view.session, view.sort].some(Boolean);
  return (
    <div id="filters" class="controls">
      <Typed name="q" view={view} id="search" label="Search rows" placeholder="Search rows  ( / )" />
      <div id="kinds" role="radiogroup" aria-label="Rows to show">
        {[...kinds].map(([kind, taken]) => (
          <label>
            <input
              type="radio"
              name="kind"
              checked={kind === chosen}
              onChange={() => filter({ kind: kind === "all" ? "" : kind })}
            />
            {kind[0].toUpperCase() + kind.slice(1)} {rows && <small>{number(taken.length)}</small>}
          </label>
        ))}
      </div>
      <div class="controls">
        <Select
          id="feedback"
          label="Feedback that the filters apply to"
          value={view.feedback}
          options={feedbackOptions}
          onChange={(feedback) => filter({ feedback, value: "", min: "", max: "" })}
        />
        {view.feedback && <ValueFilter view={view} rows={rows ?? []} name={view.feedback} />}
        {sliceOptions.length > 1 && (
          <Select
            id="slice"
            label="Slice"
            value={view.slice}
            options={sliceOptions}
            onChange={(slice) => filter({ slice })}
          />
        )}
        <Select id="sort" label="Order" value={view.sort} options={sortOptions} onChange={(sort) => filter({ sort })} />
        {report.runs.length > 1 && (
          <Select
            id="run"
            label="Runs to show"
            value={view.run}
            options={runOptions}
            onChange={(run) => filter({ run })}
          />
        )}
        {view.session && <span class="badge">Conversation {view.session}</span>}
        {isFiltered && <Link onClick={() => jumpTo({ run: view.run })}>Clear</Link>}
      </div>
    </div>
  );
}
