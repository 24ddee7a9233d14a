/** From the host's shapes and values, which `answering` in interpreter.wit describes, to what authors see. */

import type { JsonObject } from "../src";

/** A row with the fields that were asked for, or the `values` for an aggregation or a total. */
export interface Request {
  inputs: JsonObject;
  tags?: JsonObject;
  aggregate?: string;
  total?: string;
  values?: number[];
}

type Part = "" | "inputs" | "expectations";
type Shape = [part: Part, name: string, isText: boolean][];
type Fields = Record<string, unknown>;

export interface Reader {
  /** How many values a request has. */
  length: number;
  isReduction: boolean;
  read(values: string[], start: number): Request;
}

/** Makes the reader of requests of one shape, for an entry with the given needs. */
export function readerOf(shape: Shape, needs: string[]): Reader {
  const namesIn = (part: Part) => shape.filter(([inPart]) => inPart === part).map(([, name]) => name);
  const [newInputs, newExpectations] = (["inputs", "expectations"] as const).map((part) => {
    if (needs.includes(part)) return plainMaker(namesIn(part));
    const keys = needs.filter((need) => need.startsWith(`${part}.`)).map((need) => need.slice(part.length + 1));
    return keys.length > 0 ? guardedMaker(namesIn(part), `${part}.`, keys) : undefined;
  });
  const topNames = [...namesIn(""), ...(newInputs ? ["inputs"] : []), ...(newExpectations ? ["expectations"] : [])];
  const newRow = guardedMaker(topNames, "", needs.map((need) => need.split(".")[0]));
  const parts = shape.map(([part]) => part);
  const names = shape.map(([, name]) => name);
  const areTexts = shape.map(([, , isText]) => isText);
  const length = shape.length;

  function read(values: string[], start: number) {
    const row = newRow();
    if (newInputs) row.inputs = newInputs();
    if (newExpectations) row.expectations = newExpectations();
    for (let at = 0; at < length; at++) {
      const holder = parts[at] ? (row[parts[at]] as Fields) : row;
      holder[names[at]] = areTexts[at] ? values[start + at] : JSON.parse(values[start + at]);
    }
    return row as unknown as Request;
  }
  return { length, isReduction: topNames.includes("values"), read };
}

/** Makes ordinary objects. They start with their keys, so that assigning to `__proto__` is like assigning to any other. */
function plainMaker(names: string[]): () => Fields {
  const template = Object.fromEntries(names.map((name) => [name, null]));
  return () => ({ ...template });
}

/** Makes objects that refuse to read an undeclared field, which would otherwise be `undefined` in every row. */
function guardedMaker(names: string[], prefix: string, declared: string[]): () => Fields {
  const harmless = new Set([...declared, "then", "toJSON"]);
  const guard = new Proxy(Object.prototype, {
    get(target, key, receiver) {
      if (typeof key === "symbol" || key in target || harmless.has(key)) return Reflect.get(target, key, receiver);
      throw new TypeError(`the scorer reads \`${prefix}${key}\`, so add "${prefix}${key}" to its \`needs\``);
    },
  });
  // An assignment that finds its name on the way does not reach the proxy, which is slow.
  const prototype = Object.create(guard, Object.fromEntries(names.map((name) => [name, { writable: true }])));
  return Object.create.bind(null, prototype) as () => Fields;
}
