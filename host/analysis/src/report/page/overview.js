// The top of the page, and where drawing starts.

/** @import { Card, Change, Estimate, Fields, FirstError, Interval, Slices, Tone } from "./data" */
import { badge, byId, details, el, link, set, styled, table, track } from "./elements.js";
import { count, number, percent, report } from "./elements.js";
import { drawRows, jumpTo } from "./rows.js";

/** @param {number} value */
const signed = (value) => (value > 0 ? "+" : "") + number(value);

/** @param {Fields} pairs */
const terms = (pairs) =>
  el(
    "dl.terms",
    pairs.map(([term, text]) => el("div", el("dt", term), el("dd", text))),
  );

/** @param {string | null} text A sentence with code between back-quotes. */
const prose = (text) => text?.split("`").map((part, place) => (place % 2 ? el("code", part) : part));

/** @param {Card["chart"]} chart */
function chart({ bins, range }) {
  const tallest = Math.max(...bins.map((bin) => bin.count));
  const bars = bins.map((bin) => {
    const size = bin.count ? `max(2px, ${percent(bin.count / tallest)})` : "0";
    return set(styled(el(`i.${bin.tone}`), { size }), { title: `${bin.label}: ${count(bin.count)}` });
  });
  if (!range)
    return el(
      "div.chart.bars",
      bins.map((bin, place) => [el("span", bin.label), bars[place], el("small", count(bin.count))]),
    );
  const histogram = set(el("div.histogram", bars), { role: "img", ariaLabel: bars.map((bar) => bar.title).join(", ") });
  return el(
    "div.chart",
    histogram,
    el(
      "div.axis",
      range.map((end) => el("span", end)),
    ),
  );
}

/** @param {Card} card */
function cardView({ name, mean, ci95, coverage, metrics, chart: spread }) {
  const interval = ci95 && el("span.quiet", `95%: ${ci95.map(number).join(" to ")}`);
  const value = mean !== null && el("p", el("strong", number(mean)), interval);
  return el("article.card.panel", el("h3", name), value, el("p.quiet", coverage), terms(metrics), chart(spread));
}

/** @type {(change: Change) => Tone} */
const changeTone = ({ verdict }) => {
  if (verdict === "better") return "good";
  return verdict === "worse" ? "bad" : "";
};

/** @type {(named: [string, Change]) => [string, Change][]} */
const withPassRate = ([name, change]) => {
  const changes = change.pass_rate ? [change, change.pass_rate] : [change];
  return changes.map((one) => [name, one]);
};

/** @param {[string, Change][]} changes */
function changesTable(changes) {
  const rows = changes.flatMap(withPassRate).map(([name, change]) => {
    const { of, base, candidate, delta, ci95, p_value, improved, regressed, direction } = change;
    const reach = 1.15 * Math.max(...(ci95 ?? []).map(Math.abs), Number.MIN_VALUE);
    return [
      [name, direction === "lower" && el("small", " lower is better"), of === "passes" && el("small", " pass rate")],
      number(base),
      number(candidate),
      badge(signed(delta), changeTone(change)),
      ci95 && el("span.estimate", track(ci95, 0, [-reach, reach], changeTone(change)), ci95.map(signed).join(" to ")),
      p_value !== null && p_value < 0.001 ? "< 0.001" : number(p_value),
      link(count(improved), () => jumpTo({ kind: "Improved", name })),
      link(count(regressed), () => jumpTo({ kind: "Regressed", name })),
    ];
  });
  return table(
    ["Feedback", "Baseline", "This run", "Change", "95% interval, against zero", "p", "Improved", "Regressed"],
    rows,
  );
}

/**
 * @param {Estimate} estimate
 * @param {Interval} scale
 */
function estimateView({ mean, ci95, errors, change }, scale) {
  const lost = errors > 0 && badge(`${count(errors)} in error`, "error");
  if (mean === null) return lost || "–";
  const delta = change && badge(signed(change.delta), changeTone(change));
  const title = ci95 ? `95%: ${ci95.map(number).join(" to ")}` : "";
  return set(el("span.estimate", track(ci95 ?? [mean, mean], mean, scale), number(mean), delta, lost), { title });
}

/** @param {Slices} slices */
function sliceTable({ tag, slices }) {
  const columns = report.cards.flatMap(({ name, mean }, place) => {
    const means = slices.map((slice) => slice.estimates[place].mean ?? 0);
    const most = Math.max(...means);
    /** @type {Interval} */
    const scale = [1.2 * Math.min(0, ...means), most > 1 ? 1.2 * most : 1];
    return mean === null ? [] : [{ name, place, scale }];
  });
  const rows = slices.map(({ value, rows, estimates }) => [
    link(value || "(empty)", () => jumpTo({ tagged: [tag, value] })),
    count(rows),
    ...columns.map(({ place, scale }) => estimateView(estimates[place], scale)),
  ]);
  return el("div.panel", table([tag, "Rows", ...columns.map(({ name }) => name)], rows));
}

/** @param {FirstError} error */
function errorView(error) {
  const heading = el(
    "p",
    badge(error.code, "error"),
    ` ${error.step}: ${count(error.count)} in all, first on row ${error.row}`,
  );
  return el("div", heading, el("p.text", error.message), details(error.details));
}

/**
 * Fills a section, which stays hidden when it has nothing to say.
 * @param {string} id
 * @param {HTMLElement[]} children
 */
function fill(id, children) {
  byId(id).append(...children);
  byId(id)
    .closest("section")
    ?.toggleAttribute("hidden", children.length === 0);
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
}

document.title = `${report.title} · scorebox`;
byId("theme").onclick = switchTheme;
byId("title").append(report.title);
byId("verdict").append(badge(...report.verdict));
byId("facts").append(terms(report.facts));
fill(
  "notes",
  report.notes.map((note) => el("li", prose(note))),
);
fill(
  "gates",
  report.gates.map(({ gate, verdict, reason }) =>
    el("li", badge(...verdict), el("code", gate), el("span.quiet", prose(reason))),
  ),
);
fill("cards", report.cards.map(cardView));
fill("changes", report.changes?.length ? [changesTable(report.changes)] : []);
fill("slices", report.slices.map(sliceTable));
fill("errors", report.errors.map(errorView));
await drawRows();
