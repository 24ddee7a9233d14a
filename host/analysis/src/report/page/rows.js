// The table of rows, with its filters and keys.

/** @import { Fields, Row, Score, Side, Tone } from "./data" */
import { badge, byId, count, el, link, number, report, set, table } from "./elements.js";
import { rowView } from "./row.js";

const PAGE_ROWS = 50;
const cards = new Map(report.cards.map((card) => [card.name, card]));
const hasChecks = report.cards.some((card) => card.isCheck);
const dialog = /** @type {HTMLDialogElement} */ (byId("row"));
const [search, feedback, slice, sideBySide] = /** @type {HTMLInputElement[]} */ (
  ["search", "feedback", "slice", "side-by-side"].map(byId)
);

/** @type {{ rows: Row[], matches: Row[], page: number, open: number }} */
const view = { rows: [], matches: [], page: 0, open: 0 };

/** @type {(score: Score, name: string) => boolean} An error of a call or prediction stands for what it prevented. */
const isAbout = (score, name) =>
  score.name === name || (score.tone === "error" && [cards.get(name)?.scorer, "predict"].includes(score.name));

/** @type {(score: Score, tone: Tone) => boolean} */
const hasTone = (score, tone) => score.tone === tone || (tone === "bad" && score.fails === true);

/** @type {(side: Side | null | undefined, name: string, tone: Tone) => boolean} */
const hasScore = (side, name, tone) =>
  side?.scores.some((score) => hasTone(score, tone) && (!name || isAbout(score, name))) ?? false;

/** @type {(row: Row, name: string, way?: string) => boolean} */
const hasChange = (row, name, way) => {
  // Measurements move on nearly every row, so unless one is chosen, only a changed verdict is a flip.
  /** @param {string} changed */
  const counts = (changed) =>
    name ? changed === name : !hasChecks || hasScore(row.run, changed, "bad") !== hasScore(row.base, changed, "bad");
  return row.changes?.some(([changed, how]) => (!way || how === way) && counts(changed)) ?? false;
};

/** @type {Record<string, (row: Row, name: string) => boolean>} */
const KINDS = {
  All: () => true,
  Failed: (row, name) => hasScore(row.run, name, "bad"),
  Errors: (row, name) => hasScore(row.run, name, "error"),
  ...(report.changes && {
    Flipped: (row, name) => hasChange(row, name),
    Improved: (row, name) => hasChange(row, name, "improved"),
    Regressed: (row, name) => hasChange(row, name, "regressed"),
  }),
};

const kinds = Object.keys(KINDS).map((kind) => ({
  kind,
  radio: set(el("input"), { type: "radio", name: "kind", checked: kind === "All" }),
  total: el("small"),
}));

/** @param {Row} row */
const rowLabel = (row) => (row.repeat === null ? `${row.row}` : `${row.row}·${row.repeat}`);

/**
 * @param {Row} row
 * @param {RegExp} pattern
 */
function mentions(row, pattern) {
  /** @param {string | null} text */
  const inText = (text) => text !== null && pattern.test(text);
  /** @param {Fields} pairs */
  const inFields = (pairs) => pairs.some(([, text]) => inText(text));
  /** @param {Side | null | undefined} side */
  const inSide = (side) =>
    side && (inText(side.output) || side.scores.some((score) => inText(score.value) || inText(score.rationale)));
  return (
    inText(row.id) || [row.inputs, row.expectations, row.tags].some(inFields) || inSide(row.run) || inSide(row.base)
  );
}

function applyFilters() {
  const query = search.value.trim();
  const pattern = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
  const [tag, value] = JSON.parse(slice.value || "[]");
  /** @param {Row} row */
  const inSlice = (row) => (row.tags.find(([name]) => name === tag)?.[1] ?? report.untagged) === value;
  const rows = view.rows.filter((row) => (!tag || inSlice(row)) && (!query || mentions(row, pattern)));
  const name = feedback.value;
  for (const { kind, radio, total } of kinds) {
    const matches = rows.filter((row) => KINDS[kind](row, name));
    total.textContent = count(matches.length);
    if (radio.checked) view.matches = matches;
  }
  drawPage(0);
}

/** @param {{ kind?: string, name?: string, tagged?: [string, string] }} filters */
export function jumpTo({ kind = "All", name = "", tagged }) {
  for (const choice of kinds) choice.radio.checked = choice.kind === kind;
  [search.value, feedback.value, slice.value] = ["", name, tagged ? JSON.stringify(tagged) : ""];
  applyFilters();
  byId("browser").scrollIntoView();
  search.focus();
}

/**
 * @param {Side | null | undefined} side
 * @param {string} name
 */
function scoreBadges(side, name) {
  const scores = side?.scores.filter((score) => isAbout(score, name)) ?? [];
  const badges = scores
    .slice(0, 3)
    .map(({ value, tone }) => badge(/^-?\d+\.\d+(e-?\d+)?$/.test(value) ? number(Number(value)) : value, tone));
  return scores.length
    ? el("span.scores", badges, scores.length > 3 && `+${scores.length - 3}`)
    : el("span.quiet", "–");
}

/** @param {number} page */
function drawPage(page) {
  const [first, total, both] = [page * PAGE_ROWS, view.matches.length, sideBySide.checked];
  /** @param {string | null | undefined} text */
  const clamp = (text) => el("div.clamp", text?.slice(0, 300));
  const lines = view.matches
    .slice(first, first + PAGE_ROWS)
    .map((row) => [
      set(link(rowLabel(row)), { ariaLabel: `Open row ${rowLabel(row)}` }),
      [
        clamp(row.inputs.map(([, text]) => text).join(" · ")),
        row.base?.expectations && badge("reference changed", "error"),
      ],
      ...(both ? [row.base, row.run] : [row.run]).map((side) => clamp(side?.answer ?? side?.output)),
      ...report.cards.map(({ name }) => [
        both && [scoreBadges(row.base, name), el("span.quiet", " → ")],
        scoreBadges(row.run, name),
      ]),
    ]);
  const heads = ["Row", "Inputs", ...(both ? ["Baseline", "This run"] : ["Output"]), ...cards.keys()];
  view.page = page;
  byId("rows").replaceChildren(table(heads, lines));
  byId("count").textContent = total
    ? `${count(first + 1)}–${count(first + lines.length)} of ${count(total)}`
    : "No row matches";
  byId("previous-page").toggleAttribute("disabled", page === 0);
  byId("next-page").toggleAttribute("disabled", first + PAGE_ROWS >= total);
}

/** @param {number} position Its place among the matches. */
function openRow(position) {
  const row = view.matches[position];
  if (!row) return;
  view.open = position;
  byId("row-title").textContent = `Row ${rowLabel(row)}${row.id === null ? "" : ` · ${row.id}`}`;
  byId("row-body").replaceChildren(rowView(row, sideBySide.checked));
  if (!dialog.open) dialog.showModal();
}

function drawFilters() {
  byId("kinds").append(...kinds.map(({ kind, radio, total }) => el("label", radio, `${kind} `, total)));
  feedback.append(new Option("Any feedback", ""), ...report.cards.map(({ name }) => new Option(name, name)));
  slice.append(new Option("All slices", ""));
  for (const { tag, slices } of report.slices) {
    slice.append(...slices.map(({ value }) => new Option(`${tag}: ${value}`, JSON.stringify([tag, value]))));
  }
  slice.hidden = report.slices.length === 0;
  sideBySide.checked = report.changes !== null;
  byId("layout").hidden = report.changes === null;
}

function listen() {
  /** @param {Event} event */
  const lineOf = (event) => /** @type {Element} */ (event.target).closest("#rows td")?.closest("tr");
  let typing = 0;
  byId("filters").oninput = (event) => {
    clearTimeout(typing);
    if (event.target === search) typing = window.setTimeout(applyFilters, 120);
    else applyFilters();
  };
  byId("previous-page").onclick = () => drawPage(view.page - 1);
  byId("next-page").onclick = () => drawPage(view.page + 1);
  byId("previous-row").onclick = () => openRow(view.open - 1);
  byId("next-row").onclick = () => openRow(view.open + 1);
  byId("rows").onclick = (event) => {
    const line = lineOf(event);
    if (line) openRow(view.page * PAGE_ROWS + line.sectionRowIndex);
  };
  document.onkeydown = (event) => {
    const line = lineOf(event);
    if (dialog.open && event.key === "ArrowLeft") openRow(view.open - 1);
    else if (dialog.open && event.key === "ArrowRight") openRow(view.open + 1);
    else if (line && event.key === "ArrowUp") line.previousElementSibling?.querySelector("button")?.focus();
    else if (line && event.key === "ArrowDown") line.nextElementSibling?.querySelector("button")?.focus();
    else if (event.key === "/" && event.target !== search) search.focus();
    else return;
    event.preventDefault();
  };
}

/** @param {Element} block A JSON list of rows, in gzip and then Base64. */
async function loadBlock(block) {
  const packed = await fetch(`data:application/gzip;base64,${block.textContent}`);
  block.remove();
  const rows = await new Response(packed.body?.pipeThrough(new DecompressionStream("gzip"))).json();
  view.rows.push(...rows);
  byId("count").textContent = `Loading rows… ${count(view.rows.length)}`;
}

export async function drawRows() {
  drawFilters();
  listen();
  await Promise.all([...document.querySelectorAll("script.rows")].map(loadBlock));
  view.rows.sort((left, right) => left.row - right.row || (left.repeat ?? 0) - (right.repeat ?? 0));
  applyFilters();
  byId("browser").ariaBusy = "false";
}
