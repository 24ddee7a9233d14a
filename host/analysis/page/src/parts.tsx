// The small parts that every view is made of.

import type { ComponentChildren } from "preact";
import type { Interval, Score, Texts, Tone } from "./data";
import { percent, scoreText, scoreTone } from "./format";

interface Parent {
  children?: ComponentChildren;
}

export const Badge = ({ tone = "", children }: Parent & { tone?: Tone }) => (
  <span class={`badge ${tone}`}>{children}</span>
);

export const ScoreBadge = ({ score }: { score: Score }) => <Badge tone={scoreTone(score)}>{scoreText(score)}</Badge>;

export const Link = ({ onClick, label, children }: Parent & { onClick: () => void; label?: string }) => (
  <button type="button" class="link" aria-label={label} onClick={onClick}>
    {children}
  </button>
);

/** A sentence with code between back-quotes. */
export const Prose = ({ text }: { text: string | null }) => (
  <>{text?.split("`").map((part, place) => (place % 2 ? <code>{part}</code> : part))}</>
);

/** It may scroll, so the keyboard must reach it. */
export const Block = ({ text }: { text: string }) => <pre tabIndex={0}>{text}</pre>;

export const Details = ({ title = "Details", text }: { title?: string; text?: string | null }) =>
  text ? (
    <details>
      <summary>{title}</summary>
      <Block text={text} />
    </details>
  ) : null;

export const Terms = ({ pairs }: { pairs: Texts }) =>
  pairs.length ? (
    <dl class="terms">
      {pairs.map(([term, text]) => (
        <div>
          <dt>{term}</dt>
          <dd>{text}</dd>
        </div>
      ))}
    </dl>
  ) : null;

export const Fields = ({ pairs }: { pairs: [string, ComponentChildren][] }) => (
  <dl class="fields">
    {pairs.map(([term, value]) => (
      <>
        <dt>{term}</dt>
        <dd class="text">{value}</dd>
      </>
    ))}
  </dl>
);

export const Section = ({ id, title, children }: Parent & { id: string; title: string }) => (
  <section id={id} aria-label={title}>
    <h2>{title}</h2>
    {children}
  </section>
);

/** Where a point and its interval lie on a scale. */
export function Track(props: { stretch: Interval; point: number; scale: Interval; tone?: Tone }) {
  const [least, most] = props.scale;
  const [low, high, at] = [...props.stretch, props.point].map((value) => percent((value - least) / (most - least)));
  return (
    <span class={`track ${props.tone ?? ""}`} style={{ "--low": low, "--high": high, "--at": at }}>
      <i />
      <b />
    </span>
  );
}

export interface Head {
  name: string;
  /** Sorts by this column, or the other way if it does already. */
  onSort?: () => void;
  order?: "ascending" | "descending";
}

const ARROWS = { ascending: " ↑", descending: " ↓" };

/** On a phone each line becomes a card, in which a cell is led by its column's name. */
export function Table(props: { label: string; heads: (string | Head)[]; lines: ComponentChildren[][] }) {
  const heads = props.heads.map((head): Head => (typeof head === "string" ? { name: head } : head));
  return (
    <div class="panel table" tabIndex={0} role="group" aria-label={props.label}>
      <table>
        <thead>
          <tr>
            {heads.map(({ name, onSort, order }) => (
              <th scope="col" aria-sort={order}>
                {onSort ? <Link onClick={onSort}>{name + (order ? ARROWS[order] : "")}</Link> : name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {props.lines.map((cells) => (
            <tr>
              {cells.map((cell, column) => (
                <td data-label={heads[column].name}>
                  <div>{cell}</div>
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function Select(props: {
  id?: string;
  label: string;
  value?: string;
  options: Texts;
  onChange(value: string): void;
}) {
  return (
    <select
      id={props.id}
      aria-label={props.label}
      value={props.value ?? ""}
      onChange={(event) => props.onChange(event.currentTarget.value)}
    >
      {props.options.map(([value, text]) => (
        <option value={value}>{text}</option>
      ))}
    </select>
  );
}
