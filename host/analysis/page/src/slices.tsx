// The means within each value of a tag.

import { useMemo, useState } from "preact/hooks";
import { jumpTo } from "./address";
import type { Interval, SliceCell, SliceTable } from "./data";
import { NOTHING, number, range, signed, trendTone, unitOf } from "./format";
import { Badge, type Head, Link, Table, Track } from "./parts";

const FIRST_LINES = 50;

function Estimate({ cell, scale, unit }: { cell: SliceCell; scale: Interval; unit?: string | null }) {
  const [mean, ci95, errors, change] = cell;
  const lost = errors > 0 && <Badge tone="error">{number(errors)} in error</Badge>;
  if (mean === null) return lost || <>{NOTHING}</>;
  return (
    <span class="estimate" title={ci95 ? `95%: ${range(ci95, unit)}` : undefined}>
      <Track stretch={ci95 ?? [mean, mean]} point={mean} scale={scale} />
      {number(mean, unit)}
      {change && <Badge tone={trendTone(change[1])}>{signed(change[0])}</Badge>}
      {lost}
    </span>
  );
}

function scaleOf(means: number[]): Interval {
  const most = means.reduce((left, right) => Math.max(left, right), 0);
  return [1.2 * means.reduce((left, right) => Math.min(left, right), 0), most > 1 ? 1.2 * most : 1];
}

export function Slices({ table }: { table: SliceTable }) {
  const { tag, of, columns, slices } = table;
  const [limit, setLimit] = useState(FIRST_LINES);
  const [[sortedBy, sign], setOrder] = useState([-1, 1]);
  const scales = useMemo(() => {
    const means = columns.map((_, column) => slices.map(([, , cells]) => cells[column][0] ?? 0));
    return of === null ? means.map(scaleOf) : columns.map(() => scaleOf(means.flat()));
  }, [table]);
  const key = ([, , cells]: SliceTable["slices"][number]) => sign * (cells[sortedBy][0] ?? sign * Number.MAX_VALUE);
  const ordered = sortedBy < 0 ? slices : slices.toSorted((left, right) => key(left) - key(right));

  const heads = columns.map((name, column): Head => ({
    name,
    order: column !== sortedBy ? undefined : sign > 0 ? "ascending" : "descending",
    onSort: () => setOrder([column, column === sortedBy ? -sign : 1]),
  }));
  const lines = ordered
    .slice(0, limit)
    .map(([value, rows, cells]) => [
      <Link onClick={() => jumpTo({ slice: `${tag}=${value}` })}>{value || "(empty)"}</Link>,
      ...(of === null ? [number(rows)] : []),
      ...cells.map((cell, column) => (
        <Estimate cell={cell} scale={scales[column]} unit={unitOf(of ?? columns[column])} />
      )),
    ]);
  const title = of === null ? tag : `${of} by ${tag}`;
  return (
    <div>
      <Table label={title} heads={[title, ...(of === null ? ["Rows"] : []), ...heads]} lines={lines} />
      {limit < slices.length && (
        <p class="quiet more">
          {number(limit)} of {number(slices.length)} slices. <Link onClick={() => setLimit(4 * limit)}>Show more</Link>
        </p>
      )}
    </div>
  );
}
