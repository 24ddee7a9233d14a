// The frame around the open row.

import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { go, type View } from "./address";
import type { Row } from "./data";
import { rowKey } from "./format";
import { hasModifier } from "./keys";
import { shownSides } from "./query";
import { RowView } from "./row";

interface DialogProps {
  view: View;
  rows: Row[];
  matches: Row[];
  moveTo(row: Row): void;
}

export function RowDialog({ view, rows, matches, moveTo }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const closer = useRef<HTMLButtonElement>(null);
  const row = useMemo(() => {
    const [place, repeat = 0] = view.row?.split(".").map(Number) ?? [];
    return view.row ? rows.find((one) => one.row === place && (one.repeat ?? 0) === repeat) : undefined;
  }, [rows, view.row]);
  const isOpen = Boolean(view.row);
  useLayoutEffect(() => {
    if (!isOpen) return dialog.current?.close();
    dialog.current?.showModal();
    closer.current?.focus();
  }, [isOpen]);
  useLayoutEffect(() => {
    dialog.current?.scrollTo({ top: 0 });
  }, [row]);

  // A row that was reached by a link may not be among those that the filters take.
  const list = row && matches.includes(row) ? matches : rows;
  const [previous, next] = [-1, 1].map((step) => row && list[list.indexOf(row) + step]);
  const onKeyDown = (event: KeyboardEvent) => {
    const neighbour = { ArrowLeft: previous, ArrowRight: next }[event.key];
    if (!neighbour || hasModifier(event)) return;
    event.preventDefault();
    moveTo(neighbour);
    closer.current?.focus();
  };
  const close = (event: Event) => {
    event.preventDefault();
    if (row) moveTo(row);
    go({ row: undefined });
  };
  const step = (id: string, text: string, to?: Row) => (
    <button id={id} type="button" aria-disabled={!to} onClick={() => to && moveTo(to)}>
      {text}
    </button>
  );
  return (
    <dialog id="row" ref={dialog} aria-labelledby="row-title" onCancel={close} onKeyDown={onKeyDown}>
      <div class="controls bar">
        <h2 id="row-title">
          Row {row ? rowKey(row) : view.row}
          {row?.id !== undefined && ` · ${row.id}`}
        </h2>
        {step("previous-row", "← Previous", previous)}
        {step("next-row", "Next →", next)}
        <button id="close-row" ref={closer} type="button" onClick={close}>
          Close
        </button>
      </div>
      <div id="row-body">
        {row && <RowView key={rowKey(row)} row={row} rows={rows} sides={shownSides(view)} moveTo={moveTo} />}
        {isOpen && !row && <p class="more">This page has no such row.</p>}
      </div>
    </dialog>
  );
}
