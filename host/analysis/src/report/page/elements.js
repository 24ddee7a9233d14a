// The report's data is untrusted, so it only ever becomes text nodes.

/** @import { Content, Interval, Report, Tone } from "./data" */

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Report} */
export const report = JSON.parse(byId("report").textContent);

/** @type {(content: Content) => (Node | string)[]} */
const nodes = (content) => {
  if (!content) return [];
  return typeof content === "string" || content instanceof Node ? [content] : content.flatMap(nodes);
};

/** @type {(selector: string, ...content: Content[]) => HTMLElement} An element from `tag.class.class`. */
export const el = (selector, ...content) => {
  const [tag, ...classes] = selector.split(".");
  const element = set(document.createElement(tag), { className: classes.join(" ") });
  for (const node of nodes(content)) element.append(node);
  return element;
};

export const set = Object.assign;

/** @type {(element: HTMLElement, variables: Record<string, string>) => HTMLElement} */
export const styled = (element, variables) => {
  for (const [name, value] of Object.entries(variables)) element.style.setProperty(`--${name}`, value);
  return element;
};

/** @type {(value: number) => string} */
export const count = (value) => value.toLocaleString("en");

/** @type {(share: number) => string} */
export const percent = (share) => `${Math.max(0, Math.min(1, share || 0)) * 100}%`;

/** @type {(value: number | null) => string} The digits that the terminal shows. */
export const number = (value) => {
  if (value === null) return "–";
  const size = Math.abs(value);
  return (size > 0 && size < 0.001) || size >= 1e12 ? value.toExponential(2) : value.toFixed(size < 100 ? 4 : 1);
};

/** @type {(text: string, tone?: Tone) => HTMLElement} */
export const badge = (text, tone = "") => el(`span.badge.${tone}`, text);

/** @type {(text: string, onclick?: () => void) => HTMLElement} */
export const link = (text, onclick) => set(el("button.link", text), { type: "button", onclick });

/** @type {(text: string | null | undefined) => Content} */
export const details = (text) => text && el("details", el("summary", "Details"), el("pre", text));

/** @type {(pairs: [string, Content][]) => HTMLElement} */
export const fields = (pairs) =>
  el(
    "dl.fields",
    pairs.map(([term, value]) => [el("dt", term), el("dd.text", value)]),
  );

/** @type {(heads: string[], rows: Content[][]) => HTMLElement} */
export const table = (heads, rows) => {
  const body = rows.map((cells) =>
    el(
      "tr",
      cells.map((cell) => el("td", cell)),
    ),
  );
  return el(
    "table",
    el(
      "thead",
      el(
        "tr",
        heads.map((head) => el("th", head)),
      ),
    ),
    el("tbody", body),
  );
};

/** @type {(stretch: Interval, point: number, scale: Interval, tone?: Tone) => HTMLElement} */
export const track = (stretch, point, [least, most], tone = "") => {
  const [low, high, at] = [...stretch, point].map((value) => percent((value - least) / (most - least)));
  return styled(el(`span.track.${tone}`, el("i"), el("b")), { low, high, at });
};
