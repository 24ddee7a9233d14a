/** Between the interface's records and what authors see. A record of the wrong shape would trap. */

import { Failure, type Feedback, type Json, type JsonObject, type Prediction, type Score } from "../src";
import { show } from "./globals";
import { traceback } from "./stack";

type Value = { tag: "text" | "json"; val: string };
export type Field = { name: string; value: Value };
export type WireRow = { inputs: Field[]; outputs: Value | null; expectations: Field[]; context: Field[] };

const parse = ({ tag, val }: Value): Json => (tag === "text" ? val : JSON.parse(val));
const text = (value: unknown) => String(value).toWellFormed();
const optionalText = (value: unknown) => (value === undefined || value === null ? null : text(value));

export function objectOf(fields: Field[]): JsonObject {
  return Object.fromEntries(fields.map(({ name, value }) => [name, parse(value)]));
}

/** Makes the function that turns the host's rows into those of a scorer with the given needs. */
export function rowReader(needs: string[]): (row: WireRow) => JsonObject {
  const names = needs.map((need) => need.split(".")[0]);
  const top = guard("", names);
  const parts = (["inputs", "expectations"] as const).flatMap((part) => {
    const keys = needs.filter((need) => need.startsWith(`${part}.`)).map((need) => need.slice(part.length + 1));
    if (needs.includes(part)) return [{ part, read: objectOf }];
    const prototype = guard(`${part}.`, keys);
    return keys.length > 0 ? [{ part, read: (fields: Field[]) => fill(prototype, fields) }] : [];
  });
  return (wire) => {
    const row = fill(top, wire.context);
    if (wire.outputs) row.outputs = parse(wire.outputs);
    for (const { part, read } of parts) row[part] = read(wire[part]);
    return row;
  };
}

function fill(prototype: object, fields: Field[]): JsonObject {
  const object = Object.create(prototype);
  for (const { name, value } of fields) object[name] = parse(value);
  return object;
}

/** A prototype that refuses to read an undeclared field, which would otherwise be `undefined` in every row. */
function guard(prefix: string, declared: string[]): object {
  const harmless = new Set([...declared, "then", "toJSON"]);
  return new Proxy(Object.prototype, {
    get(target, key, receiver) {
      if (typeof key === "symbol" || key in target || harmless.has(key)) return Reflect.get(target, key, receiver);
      throw new TypeError(`the scorer reads \`${prefix}${key}\`, so add "${prefix}${key}" to its \`needs\``);
    },
  });
}

export function lowerScore(score: Score | undefined) {
  if (score === null) return [];
  if (Array.isArray(score)) return score.map(lowerFeedback);
  if (typeof score === "object" || score === undefined) return [lowerFeedback(score)];
  return [{ name: null, outcome: lowerOutcome(score), rationale: null, extra: null }];
}

function lowerFeedback(feedback: Feedback | undefined) {
  const { name, value, error, rationale, metadata, span_id, passed, counts } = feedback ?? {};
  if (!error && (value === undefined || value === null)) {
    const expected = "a boolean, a number, a string, { value }, a list of { name, value }, or null to skip the row";
    throw new Failure("INVALID_SCORER_VALUE", `the scorer returned ${show(feedback).slice(0, 200)}, not ${expected}`);
  }
  const extra = JSON.stringify({ metadata, span_id, passed, counts });
  return {
    name: optionalText(name),
    outcome: error ? { tag: "failed", val: lowerFailure(error) } : lowerOutcome(value),
    rationale: optionalText(rationale),
    extra: extra === "{}" ? null : extra,
  };
}

function lowerOutcome(value: unknown): { tag: string; val: unknown } {
  switch (typeof value) {
    case "boolean":
      return { tag: "boolean", val: value };
    case "number":
      return (value | 0) === value ? { tag: "integer", val: value | 0 } : { tag: "number", val: value };
    case "bigint":
      return lowerOutcome(Number(value));
    case "string":
      return { tag: "label", val: text(value) };
    default: {
      const json = value instanceof Promise ? undefined : JSON.stringify(value);
      if (json !== undefined) return { tag: "json", val: json };
      throw new Failure("INVALID_SCORER_VALUE", "a value cannot be a function or a promise; call or await it");
    }
  }
}

export function lowerPrediction(prediction: Prediction | undefined) {
  const { outputs, spans, trace } = typeof prediction === "string" ? { outputs: prediction } : (prediction ?? {});
  if (outputs === undefined || outputs === null || outputs instanceof Promise) {
    throw new TypeError(`the adapter returned ${show(prediction).slice(0, 200)}, not a string or { outputs }`);
  }
  return {
    outputs: typeof outputs === "string" ? { tag: "text", val: text(outputs) } : { tag: "json", val: text(JSON.stringify(outputs)) },
    extra: spans || trace ? JSON.stringify({ spans, trace }) : null,
  };
}

export function lowerFailure(error: unknown) {
  if (error instanceof Failure) {
    return { code: text(error.code), message: text(error.message), details: optionalText(error.details) };
  }
  if (error instanceof Error) return { code: "SCORER_ERROR", message: text(error), details: text(traceback(error)) };
  return { code: "SCORER_ERROR", message: text(show(error)), details: null };
}
