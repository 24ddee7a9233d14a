// One row in full.

/** @import { Fields, Interval, Row, Side, Span } from "./data" */
import { badge, count, details, el, fields, styled, track } from "./elements.js";

/** @param {Span[]} spans */
function spanTree(spans) {
  /** @type {Interval} */
  const whole = [Infinity, -Infinity];
  for (const { start, end } of spans) [whole[0], whole[1]] = [Math.min(whole[0], start), Math.max(whole[1], end)];
  const lines = spans.map(({ name, kind, depth, start, end, failed, parts }) => {
    const tone = failed ? "bad" : "";
    const label = styled(el("span", name), { depth: `${Math.min(depth, 12)}` });
    const timing = [el("small", `${count(Math.round(end - start))} ms`), track([start, end], start, whole, tone)];
    const heading = el("summary", el("span", label, badge(kind, tone), timing));
    return el("details", heading, fields(parts.map(([part, text]) => [part, el("pre", text)])));
  });
  return el("div.spans", lines);
}

/**
 * @param {string} title
 * @param {Side | null | undefined} side
 */
function sideView(title, side) {
  if (!side) return el("div", el("h3", title), el("p.quiet", "No row pairs with this one."));
  return el(
    "div",
    el("h3", title),
    side.output === null ? el("p.text.quiet", "No output") : el("p.text", side.output),
    fields(
      side.scores.map((score) => [
        score.name,
        [badge(score.value, score.tone), el("p", score.rationale), details(score.details)],
      ]),
    ),
    side.spans.length > 0 && [el("h3", "Trace"), spanTree(side.spans)],
  );
}

/**
 * @param {Row} row
 * @param {boolean} withBaseline
 */
export function rowView(row, withBaseline) {
  /** @type {(title: string, pairs: Fields) => HTMLElement[]} */
  const part = (title, pairs) => (pairs.length ? [el("h3", title), fields(pairs)] : []);
  const sides = withBaseline
    ? [sideView("Baseline", row.base), sideView("This run", row.run)]
    : sideView("Output", row.run);
  return el(
    "div",
    part("Inputs", row.inputs),
    el("div.sides", sides),
    part("Expectations", row.expectations),
    row.base?.expectations && [el("h3", "The reference changed. The baseline had"), fields(row.base.expectations)],
    part("Tags", row.tags),
  );
}
