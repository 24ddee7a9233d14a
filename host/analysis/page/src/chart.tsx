// Points with their intervals on two axes, drawn at the width that they are given.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Interval, Tone } from "./data";
import { number } from "./format";

export interface Point {
  x: number;
  y: number;
  ci95: Interval | null;
  title: string;
  /** Written within it. */
  mark?: string;
  tone?: Tone;
  /** The points of one series are joined. */
  series?: string;
}

interface ChartProps {
  label: string;
  points: Point[];
  height: number;
  xTitle?: string;
  /** Names for whole values of x, which are then no scale. */
  xNames?: string[];
}

const MARGIN = { left: 56, right: 24, top: 16, bottom: 42 };
const TICK_PIXELS = 90;

/** Round numbers that enclose `values`. */
function ticks(values: number[], wanted: number): number[] {
  const least = Math.min(...values);
  const most = Math.max(...values);
  const rough = (most - least || Math.abs(most) || 1) / wanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.floor(least / step);
  const count = Math.max(Math.ceil(most / step) - first, 1) + 1;
  return Array.from({ length: count }, (_, place) => (first + place) * step);
}

const scale =
  (ends: number[], [from, to]: Interval) =>
  (value: number) =>
    from + ((value - ends[0]) / (ends[ends.length - 1] - ends[0])) * (to - from);

function useWidth() {
  const element = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(300);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry.contentRect.width));
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  return { element, width };
}

export function Chart({ label, points, height, xTitle, xNames }: ChartProps) {
  const { element, width } = useWidth();
  const bottom = height - (xTitle ? MARGIN.bottom : MARGIN.bottom / 2);
  const room = Math.max(2, Math.floor((width - MARGIN.left - MARGIN.right) / TICK_PIXELS));
  const xValues = [0, ...points.map((point) => point.x)];
  const xTicks = xNames
    ? [...xNames.keys()].filter((place) => place % Math.ceil(xNames.length / room) === 0)
    : ticks(xValues, room);
  const yTicks = ticks(
    points.flatMap((point) => point.ci95 ?? [point.y]),
    4,
  );
  const x = scale(xNames ? [-0.5, xNames.length - 0.5] : xTicks, [MARGIN.left, width - MARGIN.right]);
  const y = scale(yTicks, [bottom, MARGIN.top]);
  const lines = Map.groupBy(
    points.filter((point) => point.series !== undefined),
    (point) => point.series,
  );

  return (
    <div ref={element} class="plot">
      <svg
        width={width}
        height={height}
        role="img"
        aria-label={`${label}. ${points.map((point) => point.title).join("; ")}`}
      >
        {yTicks.map((tick) => (
          <>
            <line class="grid" x1={MARGIN.left} x2={width - MARGIN.right} y1={y(tick)} y2={y(tick)} />
            <text x={MARGIN.left - 8} y={y(tick) + 4} text-anchor="end">
              {number(tick)}
            </text>
          </>
        ))}
        {xTicks.map((tick) => (
          <text x={x(tick)} y={bottom + 17} text-anchor="middle">
            {xNames ? xNames[tick] : number(tick)}
          </text>
        ))}
        <text x={(MARGIN.left + width) / 2} y={height - 6} text-anchor="middle">
          {xTitle}
        </text>
        {[...lines.values()].map((line) => (
          <polyline points={line.map((point) => `${x(point.x)},${y(point.y)}`).join(" ")} />
        ))}
        {points.map(({ x: across, ci95, tone }) => (
          <line
            class={`whisker ${tone ?? ""}`}
            x1={x(across)}
            x2={x(across)}
            y1={ci95 ? y(ci95[0]) : 0}
            y2={ci95 ? y(ci95[1]) : 0}
          />
        ))}
        {points.map((point) => (
          <g class={`point ${point.tone ?? ""}`} transform={`translate(${x(point.x)} ${y(point.y)})`}>
            <title>{point.title}</title>
            <circle r={point.mark ? 10 : 4} />
            <text y={4} text-anchor="middle">
              {point.mark}
            </text>
          </g>
        ))}
      </svg>
    </div>
  );
}
