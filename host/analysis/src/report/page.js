// Draws the report from the data embedded beside it. That data is untrusted, so it only ever becomes text nodes.

const PAGE_ROWS = 50;
const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("report").textContent);
const names = report.cards.map((card) => card.name);

/** An element from `tag.class.class` and its children, less those that are absent. */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.className = classes.join(" ");
  for (const child of children.flat(2)) if (child) element.append(child);
  return element;
}

function styled(element, properties) {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(`--${name}`, value);
  return element;
}

const set = Object.assign;
const count = (value) => value.toLocaleString("en");
const percent = (share) => `${Math.max(0, Math.min(1, share || 0)) * 100}%`;
const signed = (value) => (value > 0 ? "+" : "") + number(value);
const range = (ends, format = number) => (ends ? ends.map(format).join(" to ") : "");
const badge = (text, tone = "") => el(`span.badge.${tone}`, text);
const link = (text, onclick) => set(el("button.link", text), { type: "button", onclick });
const terms = (pairs) => el("dl", pairs.map(([term, text]) => el("div", el("dt", term), el("dd", text))));
const fields = (pairs) => el("dl.fields", pairs.map(([term, value]) => [el("dt", term), el("dd.text", value)]));
const tableRow = (tag, cells) => el("tr", cells.map((cell) => el(tag, cell)));
const table = (heads, rows) => el("table", el("thead", tableRow("th", heads)), el("tbody", rows.map((row) => tableRow("td", row))));

function number(value) {
  if (typeof value !== "number") return "–";
  if (value !== 0 && Math.abs(value) < 0.001) return value.toExponential(1);
  const digits = Math.abs(value) < 100 ? 3 : 1;
  return value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

/** The stretch `ends`, with a mark `at` a point, on a scale from `least` to `most`. */
function track(ends, at, [least, most], tone = "") {
  const [low, high, mark] = [...ends, at].map((value) => percent((value - least) / (most - least)));
  return styled(el(`span.track.${tone}`, el("i"), el("b")), { low, high, at: mark });
}

/** Fills a section, which stays hidden when it has nothing to say. */
function fill(id, children) {
  byId(id).append(...children);
  byId(id).closest("section").hidden = children.length === 0;
}

// The summary

function chart({ bins, range: ends }) {
  const tallest = Math.max(...bins.map((bin) => bin.count));
  const bar = (bin) => {
    const size = bin.count ? `max(2px, ${percent(bin.count / tallest)})` : "0";
    return set(styled(el(`i.${bin.tone}`), { size }), { title: `${bin.label}: ${count(bin.count)}` });
  };
  if (!ends) return el("div.chart.bars", bins.map((bin) => [el("span", bin.label), bar(bin), el("small", count(bin.count))]));
  const ariaLabel = bins.map((bin) => `${bin.label}: ${bin.count}`).join(", ");
  const histogram = set(el("div.histogram", bins.map(bar)), { role: "img", ariaLabel });
  return el("div.chart", histogram, el("div.axis", ends.map((end) => el("span", end))));
}

function card(feedback) {
  const { name, mean, ci95, coverage, metrics } = feedback;
  return el(
    "article.card.panel",
    el("h3", name),
    mean !== null && el("p", el("strong", number(mean)), el("span.quiet", ci95 && `95%: ${range(ci95)}`)),
    el("p.quiet", coverage),
    terms(metrics),
    chart(feedback.chart),
  );
}

function changeTone({ p_value, delta, direction }) {
  if (p_value === null || p_value >= 0.05) return "";
  return delta > 0 === (direction === "higher") ? "good" : "bad";
}

function changesTable(changes) {
  const rows = changes.map(([name, change]) => {
    const { base, candidate, delta, ci95, p_value, improved, regressed } = change;
    const reach = 1.15 * Math.max(...(ci95 ?? []).map(Math.abs), Number.MIN_VALUE);
    return [
      name,
      number(base),
      number(candidate),
      badge(signed(delta), changeTone(change)),
      ci95 && el("span.estimate", track(ci95, 0, [-reach, reach], changeTone(change)), range(ci95, signed)),
      p_value !== null && p_value < 0.001 ? "< 0.001" : number(p_value),
      link(count(improved), () => jumpTo({ kind: "Improved", feedback: name })),
      link(count(regressed), () => jumpTo({ kind: "Regressed", feedback: name })),
    ];
  });
  return table(["Feedback", "Baseline", "This run", "Change", "95% interval, against zero", "p", "Improved", "Regressed"], rows);
}

function sliceTable({ tag, slices }) {
  const columns = names.map((_, column) => column).filter((column) => report.cards[column].mean !== null);
  const scales = names.map((_, column) => {
    const means = slices.map((slice) => slice.estimates[column].mean ?? 0);
    return [Math.min(0, ...means), Math.max(1, ...means.map((mean) => (mean > 1 ? mean * 1.2 : mean)))];
  });
  const estimate = ({ mean, ci95, errors, change }, scale) => {
    const lost = errors > 0 && badge(`${count(errors)} in error`, "error");
    if (mean === null) return lost || "–";
    const delta = change && badge(signed(change.delta), changeTone(change));
    return set(el("span.estimate", track(ci95 ?? [mean, mean], mean, scale), number(mean), delta, lost), { title: range(ci95) });
  };
  const rows = slices.map(({ value, rows, estimates }) => [
    link(value, () => jumpTo({ slice: JSON.stringify([tag, value]) })),
    count(rows),
    ...columns.map((column) => estimate(estimates[column], scales[column])),
  ]);
  return el("div.panel", table([tag, "Rows", ...columns.map((column) => names[column])], rows));
}

function firstError({ step, code, count: times, row, message, details }) {
  const heading = el("p", badge(code, "error"), ` ${step}: ${count(times)} in all, first on row ${row}`);
  return el("div", heading, el("p.text", message), details && el("details", el("summary", "Details"), el("pre", details)));
}

function drawSummary() {
  document.title = `${report.title} · scorebox`;
  byId("title").append(report.title);
  byId("verdict").append(badge(...report.verdict));
  byId("facts").append(...terms(report.facts).children);
  byId("notes").append(...report.notes.map((note) => el("li", note)));
  fill("gates", report.gates.map(({ gate, verdict, reason }) => el("li", badge(...verdict), el("code", gate), el("span.quiet", reason))));
  fill("cards", report.cards.map(card));
  fill("changes", report.changes ? [changesTable(report.changes)] : []);
  fill("slices", report.slices.map(sliceTable));
  fill("errors", report.errors.map(firstError));
}

// The rows

const view = { rows: [], matches: [], page: 0, open: 0 };
const scorers = new Map(report.cards.map((card) => [card.name, card.scorer]));
/** An error of a whole call, or of the prediction, stands in for each feedback that it prevented. */
const isAbout = (score, name) => score.name === name || (score.tone === "error" && [scorers.get(name), "predict"].includes(score.name));
const hasScore = (row, name, tone) => row.run.scores.some((score) => score.tone === tone && (!name || isAbout(score, name)));
const hasChange = (row, name, way) => row.changes.some((change) => (!name || change[0] === name) && (!way || change[1] === way));
const KINDS = {
  All: () => true,
  Failed: (row, name) => hasScore(row, name, "bad"),
  Errors: (row, name) => hasScore(row, name, "error"),
  ...(report.changes && {
    Flipped: (row, name) => hasChange(row, name),
    Improved: (row, name) => hasChange(row, name, "improved"),
    Regressed: (row, name) => hasChange(row, name, "regressed"),
  }),
};
const isSideBySide = () => byId("side-by-side").checked;
const rowLabel = (row) => (row.repeat === null ? `${row.row}` : `${row.row}·${row.repeat}`);

function mentions(row, pattern) {
  const inFields = (pairs) => pairs.some(([, text]) => pattern.test(text));
  const inScore = (score) => pattern.test(score.value) || pattern.test(score.rationale ?? "");
  const inSide = (side) => side && (pattern.test(side.output ?? "") || side.scores.some(inScore));
  return pattern.test(row.id ?? "") || [row.inputs, row.expectations, row.tags].some(inFields) || inSide(row.run) || inSide(row.base);
}

function applyFilters() {
  const query = byId("search").value.trim();
  const pattern = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
  const [tag, value] = JSON.parse(byId("slice").value || "[]");
  const inSlice = (row) => (row.tags.find(([name]) => name === tag)?.[1] ?? report.untagged) === value;
  const rows = view.rows.filter((row) => (!tag || inSlice(row)) && (!query || mentions(row, pattern)));
  const name = byId("feedback").value;
  for (const radio of byId("kinds").querySelectorAll("input")) {
    const matches = rows.filter((row) => KINDS[radio.value](row, name));
    radio.parentElement.lastChild.textContent = count(matches.length);
    if (radio.checked) view.matches = matches;
  }
  drawPage(0);
}

function jumpTo({ kind = "All", feedback = "", slice = "" }) {
  byId("kinds").querySelector(`[value=${kind}]`).checked = true;
  byId("feedback").value = feedback;
  byId("slice").value = slice;
  byId("search").value = "";
  applyFilters();
  byId("browser").scrollIntoView();
  byId("search").focus();
}

const rounded = (value) => (/^-?\d+\.\d+(e-?\d+)?$/.test(value) ? number(Number(value)) : value);

function scoreBadges(side, name) {
  const scores = side?.scores.filter((score) => isAbout(score, name)) ?? [];
  const badges = scores.slice(0, 3).flatMap((score) => [badge(rounded(score.value), score.tone), " "]);
  return scores.length ? el("span", badges, scores.length > 3 && `+${scores.length - 3}`) : el("span.quiet", "–");
}

function drawPage(page) {
  view.page = page;
  const first = page * PAGE_ROWS;
  const shown = view.matches.slice(first, first + PAGE_ROWS);
  const clamp = (text) => el("div.clamp", text?.slice(0, 300));
  const both = isSideBySide();
  const cells = (row) => [
    set(link(rowLabel(row), null), { ariaLabel: `Open row ${rowLabel(row)}` }),
    clamp(row.inputs.map(([, text]) => text).join(" · ")),
    ...(both ? [clamp(row.base?.output)] : []),
    clamp(row.run.output),
    ...names.map((name) => [both && [scoreBadges(row.base, name), el("span.quiet", " → ")], scoreBadges(row.run, name)]),
  ];
  const heads = ["Row", "Inputs", ...(both ? ["Baseline", "This run"] : ["Output"]), ...names];
  byId("rows").replaceChildren(...table(heads, shown.map(cells)).children);
  const total = view.matches.length;
  byId("count").textContent = total ? `${count(first + 1)}–${count(first + shown.length)} of ${count(total)}` : "No row matches";
  byId("previous-page").disabled = page === 0;
  byId("next-page").disabled = first + PAGE_ROWS >= total;
}

/** The spans come depth first. */
function spanTree(spans) {
  const whole = [spans.reduce((least, span) => Math.min(least, span.start), Infinity), spans.reduce((most, span) => Math.max(most, span.end), 0)];
  const line = ({ name, kind, depth, start, end, failed, parts }) => {
    const label = styled(el("span", name), { depth: Math.min(depth, 12) });
    const tone = failed ? "bad" : "";
    const heading = el("span", label, badge(kind, tone), el("small", `${count(Math.round(end - start))} ms`), track([start, end], start, whole, tone));
    return el("details", el("summary", heading), fields(parts.map(([part, text]) => [part, el("pre", text)])));
  };
  return el("div.spans", spans.map(line));
}

function sideView(title, side) {
  if (!side) return el("div", el("h3", title), el("p.quiet", "No row pairs with this one."));
  const score = ({ name, value, tone, rationale, details }) => [
    name,
    [badge(value, tone), el("p", rationale), details && el("details", el("summary", "Details"), el("pre", details))],
  ];
  const output = side.output === null ? el("p.text.quiet", "No output") : el("p.text", side.output);
  return el("div", el("h3", title), output, fields(side.scores.map(score)), side.spans.length > 0 && [el("h3", "Trace"), spanTree(side.spans)]);
}

function openRow(position) {
  const row = view.matches[position];
  if (!row) return;
  view.open = position;
  const part = (title, pairs) => pairs.length > 0 && [el("h3", title), fields(pairs)];
  const sides = isSideBySide() ? [sideView("Baseline", row.base), sideView("This run", row.run)] : sideView("Output", row.run);
  const body = el("div", part("Inputs", row.inputs), el("div.sides", sides), part("Expectations", row.expectations), part("Tags", row.tags));
  byId("row-title").textContent = `Row ${rowLabel(row)}${row.id === null ? "" : ` · ${row.id}`}`;
  byId("row-body").replaceChildren(body);
  if (!byId("row").open) byId("row").showModal();
}

function drawControls() {
  const radio = (kind) => set(el("input"), { type: "radio", name: "kind", value: kind, checked: kind === "All" });
  byId("kinds").append(...Object.keys(KINDS).map((kind) => el("label", radio(kind), `${kind} `, el("small"))));
  byId("feedback").append(new Option("Any feedback", ""), ...names.map((name) => new Option(name, name)));
  byId("slice").append(new Option("All slices", ""));
  for (const { tag, slices } of report.slices) {
    byId("slice").append(...slices.map(({ value }) => new Option(`${tag}: ${value}`, JSON.stringify([tag, value]))));
  }
  byId("slice").hidden = report.slices.length === 0;
  byId("side-by-side").checked = Boolean(report.changes);
  byId("side-by-side").parentElement.hidden = !report.changes;
}

function listen() {
  let typing;
  byId("filters").oninput = (event) => {
    clearTimeout(typing);
    if (event.target.id === "search") typing = setTimeout(applyFilters, 120);
    else applyFilters();
  };
  byId("previous-page").onclick = () => drawPage(view.page - 1);
  byId("next-page").onclick = () => drawPage(view.page + 1);
  byId("previous-row").onclick = () => openRow(view.open - 1);
  byId("next-row").onclick = () => openRow(view.open + 1);
  byId("rows").onclick = (event) => {
    const line = event.target.closest("tbody tr");
    if (line) openRow(view.page * PAGE_ROWS + line.sectionRowIndex);
  };
  byId("theme").onclick = () => {
    const { dataset } = document.documentElement;
    const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    dataset.theme = isDark ? "light" : "dark";
  };
  document.onkeydown = (event) => {
    const line = event.target.closest("#rows tbody tr");
    if (byId("row").open && event.key === "ArrowLeft") openRow(view.open - 1);
    else if (byId("row").open && event.key === "ArrowRight") openRow(view.open + 1);
    else if (line && event.key === "ArrowUp") line.previousElementSibling?.querySelector("button").focus();
    else if (line && event.key === "ArrowDown") line.nextElementSibling?.querySelector("button").focus();
    else if (event.key === "/" && event.target.id !== "search") byId("search").focus();
    else return;
    event.preventDefault();
  };
}

/** Each block is a JSON list of rows, in gzip and then Base64. */
async function loadRows() {
  for (const block of document.querySelectorAll("script.rows")) {
    const packed = await fetch(`data:application/gzip;base64,${block.textContent}`);
    view.rows.push(...(await new Response(packed.body.pipeThrough(new DecompressionStream("gzip"))).json()));
    block.remove();
    if (view.matches.length === 0) applyFilters();
  }
  view.rows.sort((left, right) => left.row - right.row || left.repeat - right.repeat);
  applyFilters();
}

drawSummary();
drawControls();
listen();
byId("browser").ariaBusy = "true";
await loadRows();
byId("browser").ariaBusy = "false";
