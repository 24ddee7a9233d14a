/** From what authors return to the host's lines of JSON. */

import { Failure, type Feedback, type Json, type Prediction, type Score, type Stream } from "../src";
import { show } from "./globals";
import { traceback } from "./stack";

const text = (value: unknown) => String(value).toWellFormed();
const optionalText = (value: unknown) => (value === undefined || value === null ? null : text(value));

/** The host takes no lone surrogates, which `JSON.stringify` would write as escapes. */
export function toJson(value: unknown): string {
  const json = JSON.stringify(value);
  if (!json.includes("\\ud")) return json;
  return JSON.stringify(value, (_, item) => (typeof item === "string" ? item.toWellFormed() : item));
}

export function scoreReply(score: Score | undefined): string {
  if (typeof score === "boolean" || score === null || Number.isFinite(score)) return `{"value":${score}}`;
  if (Array.isArray(score)) return toJson({ feedback: score.map(feedbackOf) });
  return toJson(typeof score === "object" || score === undefined ? { feedback: [feedbackOf(score)] } : outcomeOf(score));
}

function feedbackOf(feedback: Feedback | undefined) {
  const { name, value, error, rationale, metadata, span_id, passed, counts } = feedback ?? {};
  if (!error && (value === undefined || value === null)) {
    const expected = "a boolean, a number, a string, { value }, a list of { name, value }, or null to skip the row";
    throw new Failure("INVALID_SCORER_VALUE", `the scorer returned ${show(feedback).slice(0, 200)}, not ${expected}`);
  }
  const outcome = error ? { error: lowerFailure(error) } : outcomeOf(value);
  return { name: optionalText(name), ...outcome, rationale: optionalText(rationale), metadata, span_id, passed, counts };
}

function outcomeOf(value: unknown): object {
  if (typeof value === "bigint") return outcomeOf(Number(value));
  if (typeof value === "number" && !Number.isFinite(value)) {
    return { error: { code: "INVALID_SCORER_VALUE", message: `it returned ${value}, which is not a finite number` } };
  }
  if (value instanceof Promise || typeof value === "function" || typeof value === "symbol") {
    throw new Failure("INVALID_SCORER_VALUE", "a value cannot be a function or a promise; call or await it");
  }
  return { value };
}

export async function predictionReply(predict: () => Prediction | Promise<Prediction> | Stream): Promise<string> {
  const started = Date.now();
  const prediction = await predict();
  if (!isStream(prediction)) return wholeReply(prediction);
  const chunks: Json[] = [];
  const ms: number[] = [];
  for await (const chunk of prediction) {
    chunks.push(chunk);
    ms.push(Date.now() - started);
  }
  return toJson({ outputs: chunks, stream: { ms } });
}

function isStream(prediction: Prediction | Stream): prediction is Stream {
  const object = Object(prediction);
  return Symbol.asyncIterator in object || typeof object.next === "function";
}

function wholeReply(prediction: Prediction | undefined): string {
  const { outputs, spans, trace } = typeof prediction === "string" ? { outputs: prediction } : (prediction ?? {});
  if (outputs === undefined || outputs === null || outputs instanceof Promise) {
    throw new TypeError(`the adapter returned ${show(prediction).slice(0, 200)}, not a string or { outputs }`);
  }
  return toJson({ outputs, spans, trace });
}

export function lowerFailure(error: unknown) {
  if (error instanceof Failure) {
    return { code: text(error.code), message: text(error.message), details: optionalText(error.details) };
  }
  if (error instanceof Error) return { code: "SCORER_ERROR", message: text(error), details: text(traceback(error)) };
  return { code: "SCORER_ERROR", message: text(show(error)), details: null };
}
