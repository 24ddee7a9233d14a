// The rows with their filters, pages and keys.

import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { go, type View } from "./address";
import { loadRows, type Row } from "./data";
import { RowDialog } from "./dialog";
import { Filters } from "./filters";
import { number, rowKey } from "./format";
import { hasModifier, useSlashToSearch } from "./keys";
import { filtered, sorted } from "./query";
import { RowTable } from "./table";

const PAGE_ROWS = 50;
const NO_ROWS: Row[] = [];
const loading = loadRows();

const pageOf = (place: number) => (place < PAGE_ROWS ? "" : `${Math.floor(place / PAGE_ROWS) + 1}`);
const keyAt = (event: Event) => (event.target as Element).closest("tbody tr")?.querySelector("button")?.dataset.row;

function Pager({ page, total, rows }: { page: number; total: number; rows: Row[] | null }) {
  const last = Math.max(Math.ceil(total / PAGE_ROWS) - 1, 0);
  const first = page * PAGE_ROWS;
  const shown = `${number(first + 1)}–${number(Math.min(first + PAGE_ROWS, total))} of ${number(total)}`;
  const turn = (id: string, text: string, to: number) => (
    <button
      id={id}
      type="button"
      disabled={to === page || to < 0 || to > last}
      onClick={() => go({ page: pageOf(to * PAGE_ROWS) })}
    >
      {text}
    </button>
  );
  const open = (event: SubmitEvent) => {
    event.preventDefault();
    go({ row: `${new FormData(event.target as HTMLFormElement).get("row")}` });
  };
  return (
    <nav id="pager" class="controls" aria-label="Pages of rows">
      <span id="count" role="status">
        {!rows ? "Loading rows…" : total ? shown : "No row matches"}
      </span>
      <form onSubmit={open}>
        <input
          name="row"
          type="number"
          min={0}
          max={rows?.at(-1)?.row}
          required
          aria-label="Go to row"
          placeholder="Go to row"
        />
      </form>
      {turn("first-page", "First", 0)}
      {turn("previous-page", "Previous", page - 1)}
      {turn("next-page", "Next", page + 1)}
      {turn("last-page", "Last", last)}
    </nav>
  );
}

export function Browser({ view }: { view: View }) {
  const [rows, setRows] = useState<Row[] | null>(null);
  useEffect(() => void loading.then(setRows), []);
  useSlashToSearch();
  const { q, feedback, value, min, max, slice, session, run } = view;
  const kinds = useMemo(
    () => filtered(rows ?? NO_ROWS, view),
    [rows, q, feedback, value, min, max, slice, session, run],
  );
  const taken = kinds.get(view.kind ?? "all") ?? kinds.get("all") ?? NO_ROWS;
  const matches = useMemo(() => sorted(taken, view), [taken, view.sort]);
  const page = Math.max(0, Math.min(Math.floor(Number(view.page)) || 1, Math.ceil(matches.length / PAGE_ROWS)) - 1);
  const placeOf = (key?: string) => matches.findIndex((row) => rowKey(row) === key);

  // The row that has the focus once the table is drawn and no dialog covers it.
  const awaited = useRef<string | undefined>(undefined);
  const table = useRef<HTMLDivElement>(null);
  const focusAwaited = () => {
    const buttons = [...(table.current?.querySelectorAll<HTMLElement>("[data-row]") ?? [])];
    const button = buttons.find((one) => one.dataset.row === awaited.current);
    if (!button) return;
    button.focus();
    awaited.current = undefined;
  };
  useLayoutEffect(() => {
    table.current?.firstElementChild?.scrollTo({ top: 0 });
  }, [page, matches]);
  useLayoutEffect(() => {
    if (view.row) awaited.current = view.row;
    else focusAwaited();
  });

  const onKeyDown = (event: KeyboardEvent) => {
    const step = event.key === "ArrowUp" ? -1 : Number(event.key === "ArrowDown");
    const key = keyAt(event);
    if (!step || !key || hasModifier(event)) return;
    event.preventDefault();
    const place = placeOf(key) + step;
    if (!matches[place]) return;
    awaited.current = rowKey(matches[place]);
    go({ page: pageOf(place) }, { replace: true });
    focusAwaited();
  };
  const onClick = (event: MouseEvent) => {
    // Selecting an answer's text must not open its row.
    if (keyAt(event) && (event.detail === 0 || getSelection()?.isCollapsed)) go({ row: keyAt(event) });
  };
  const moveTo = (row: Row) => {
    const place = matches.indexOf(row);
    go({ row: rowKey(row), ...(place >= 0 && { page: pageOf(place) }) }, { replace: true });
  };

  return (
    <section id="browser" aria-label="Rows" aria-busy={!rows} tabIndex={-1}>
      <h2>Rows</h2>
      <Filters view={view} rows={rows} kinds={kinds} />
      <div id="rows" ref={table} onClick={onClick} onKeyDown={onKeyDown}>
        <RowTable rows={matches.slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS)} view={view} />
      </div>
      <Pager page={page} total={matches.length} rows={rows} />
      {rows && <RowDialog view={view} rows={rows} matches={matches} moveTo={moveTo} />}
    </section>
  );
}
