/** Scorers and adapters. A plugin is a module that exports some. */

import type { Json, JsonObject, Need, Row } from "./fields";
import type { Failure } from "./host";

interface SettingTypes {
  string: string;
  number: number;
  integer: number;
  boolean: boolean;
  array: Json[];
  object: JsonObject;
}

/** One key of a config, in JSON Schema's words. Without a default, the user must give it. */
export interface Setting {
  type: keyof SettingTypes;
  description?: string;
  default?: unknown;
  enum?: readonly unknown[];
}

export type Settings = Record<string, Setting>;
export type Config<S extends Settings> = { [Key in keyof S]: SettingTypes[S[Key]["type"]] };

/** A value with more said about it. */
export interface Feedback {
  /** By default, the scorer's name. */
  name?: string;
  value?: Json;
  /** In place of a value: this feedback failed, and the others of the call stand. */
  error?: Failure | Error | string;
  rationale?: string;
  metadata?: JsonObject;
  span_id?: string;
  /** The verdict on a value that is not one, such as a number. */
  passed?: boolean;
  /** Numbers that are summed over the rows and given to `total`. */
  counts?: number[];
}

/** What a scorer returns. `null` means that it does not apply, and the row is skipped. */
export type Score = boolean | number | string | Feedback | Feedback[] | null;

/** A step of the app, for trace scorers. Times count from the start of the call. */
export interface PredictedSpan {
  name: string;
  type?: string;
  inputs?: Json;
  outputs?: Json;
  attributes?: JsonObject;
  error?: string;
  id?: string;
  parent?: string;
  start_ms?: number;
  duration_ms?: number;
}

/** What an adapter returns: the app's answer, or its outputs with what it did on the way. */
export type Prediction = string | { outputs: Json; spans?: PredictedSpan[]; trace?: Json };

/** What a generator gives: pieces of text, or a model's chunks. The host joins them. */
export type Stream = Generator<Json> | AsyncIterable<Json>;

interface Common<S extends Settings> {
  /** By default, the name that it is exported under. */
  name?: string;
  description?: string;
  config?: S;
  /** What the user must grant: `chat`, and the origins to `fetch`, where `*` leaves the choice to the user. */
  capabilities?: { llm?: boolean; http?: string[] };
}

export interface Scorer<N extends Need = Need, S extends Settings = Settings> extends Common<S> {
  /** The fields that it reads. No others reach it. */
  needs: readonly N[];
  /** The feedback that it gives. Without this list, any name goes. */
  feedback?: { name?: string; min?: number; max?: number; direction?: "higher" | "lower"; corpus?: boolean }[];
  /** In place of `["mean"]`. */
  aggregations?: ("mean" | "min" | "max" | "median" | "variance" | "p90")[];
  /** Further metrics over a feedback's values, by name. */
  customAggregations?: Record<string, (values: number[]) => number>;
  /** Computes `NAME/corpus` from the summed `counts` of a feedback that is declared with `corpus`. */
  total?(sums: number[], name: string): number;
  score(row: Row<N>, config: Config<S>): Score | Promise<Score>;
}

export interface Adapter<S extends Settings = Settings> extends Common<S> {
  predict(inputs: JsonObject, config: Config<S>, tags: JsonObject): Prediction | Promise<Prediction> | Stream;
}

/** Defines a scorer. Export the result. */
export function scorer<const N extends Need, const S extends Settings = Record<never, Setting>>(
  definition: Scorer<N, S>,
): Scorer<N, S> & { kind: "scorer" } {
  if (typeof definition?.score !== "function" || !Array.isArray(definition.needs)) {
    throw new TypeError('a scorer looks like scorer({ needs: ["answer"], score: (row) => row.answer !== "" })');
  }
  return { ...definition, kind: "scorer" };
}

/** Defines an adapter, which gets the app's outputs for a row. Export the result. */
export function adapter<const S extends Settings = Record<never, Setting>>(
  definition: Adapter<S>,
): Adapter<S> & { kind: "adapter" } {
  if (typeof definition?.predict !== "function") {
    throw new TypeError('an adapter looks like adapter({ predict: (inputs) => "the answer" })');
  }
  return { ...definition, kind: "adapter" };
}
