// A card for each feedback. Its bars lead to their rows.

import { jumpTo } from "./address";
import { type Card, feedbackByName } from "./data";
import { counted, number, passTone, percent, range, unitOf } from "./format";
import { Link, Terms } from "./parts";

/** The metrics that are in the feedback's own unit. */
const IN_UNIT = ["min", "max", "median", "p90"];

const size = (count: number, tallest: number) => ({ "--size": count ? `max(2px, ${percent(count / tallest)})` : "0" });

function Histogram({ name, bins }: { name: string; bins: NonNullable<Card["histogram"]> }) {
  const unit = unitOf(name);
  const tallest = Math.max(...bins.map((bin) => bin.count));
  const bar = ({ count, least, most }: (typeof bins)[number]) => {
    if (count === 0) return <span />;
    const label = `${least === most ? number(least, unit) : range([least, most], unit)}: ${number(count)}`;
    const show = () => jumpTo({ feedback: name, min: `${least}`, max: `${most}`, sort: `low:${name}` });
    return (
      <button type="button" title={label} aria-label={label} onClick={show}>
        <i style={size(count, tallest)} />
      </button>
    );
  };
  return (
    <div class="chart">
      <div class="histogram">{bins.map(bar)}</div>
      <div class="axis">
        <span>{number(bins[0].least, unit)}</span>
        <span>{number(bins[bins.length - 1].most, unit)}</span>
      </div>
    </div>
  );
}

function Bars({ name, bars }: Pick<Card, "name" | "bars">) {
  const tallest = Math.max(...bars.map((bar) => bar.count));
  const text = (value: string) =>
    feedbackByName.get(name)?.hasNumbers && !Number.isNaN(Number(value)) ? number(Number(value), unitOf(name)) : value;
  return (
    <div class="chart bars">
      {bars.map(({ value, count, passed }) => (
        <>
          {value ? (
            <Link
              label={`${text(value)}: ${counted(count, "value")}`}
              onClick={() => jumpTo({ feedback: name, value })}
            >
              {text(value)}
            </Link>
          ) : (
            <span>{value === null ? "others" : "(empty)"}</span>
          )}
          <i class={passTone(passed)} style={size(count, tallest)} />
          <small>{number(count)}</small>
        </>
      ))}
    </div>
  );
}

export function CardView({ card }: { card: Card }) {
  const { name, mean, ci95, metrics } = card;
  const unit = unitOf(name);
  return (
    <article class="card panel">
      <h3>{name}</h3>
      {mean !== null && (
        <p>
          <strong>{number(mean, unit)}</strong>
          {ci95 && <span class="quiet">95%: {range(ci95, unit)}</span>}
        </p>
      )}
      <p class="quiet">{card.coverage}</p>
      <Terms
        pairs={metrics.map(([metric, value]) => [metric, number(value, IN_UNIT.includes(metric) ? unit : null)])}
      />
      {card.histogram ? <Histogram name={name} bins={card.histogram} /> : <Bars name={name} bars={card.bars} />}
    </article>
  );
}
