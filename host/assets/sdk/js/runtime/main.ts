/** The exports of the JavaScript runtime: one QuickJS snapshot that every plugin shares, and that loads a bundle. */

import { dropUnusedEntropy } from "./globals";
import * as imported from "scorebox:eval/host@1.1.0";

import * as sdk from "../src";
import * as childCode from "./child/code";
import { runTests } from "./child/tests";
import { schemaOf, withDefaults } from "./config";
import { type Reader, readerOf, type Request } from "./requests";
import { setSourceMap } from "./stack";
import { dropTasks, wait } from "./tasks";
import { decode } from "./text";
import { lowerFailure, predictionReply, scoreReply, toJson } from "./values";

type Entry = (sdk.Scorer & { kind: "scorer" }) | (sdk.Adapter & { kind: "adapter" });

const NEWLINE = 10;
const entries = new Map<string, Entry>();
let about: { file: string };
// Set by `configure`. The host calls only the functions that fit the entry's kind.
let active: sdk.Scorer & sdk.Adapter;
let config: sdk.Config<sdk.Settings>;
let fields: string[];
let isAdapter: boolean;
/** By shape. Rows whose keys all differ must not fill the memory. */
const readers = new Map<string, Reader>();
const MAX_READERS = 64;

for (const name of ["chat", "embed", "fetch", "runCode"] as const) {
  sdk.host[name] = (request) => {
    try {
      return imported[name](request);
    } catch (thrown) {
      const { code, message, details } = (thrown as { payload: sdk.Failure }).payload;
      throw new sdk.Failure(code, message, details ?? undefined);
    }
  };
}

/** Makes whatever `run` throws a failure that the host can read. */
function reported<Args extends unknown[], Result>(run: (...args: Args) => Result) {
  return (...args: Args) => {
    try {
      return run(...args);
    } catch (error) {
      dropTasks();
      throw lowerFailure(error);
    }
  };
}

function requireSdk(name: string) {
  if (name === "scorebox") return sdk;
  throw new Error(`cannot require "${name}" here: only what is imported by a literal name is bundled`);
}

function register(exportedAs: string, value: Entry | Entry[] | undefined) {
  if (Array.isArray(value)) return value.forEach((item) => register(exportedAs, item));
  if (value?.kind !== "scorer" && value?.kind !== "adapter") return;
  const name = value.name ?? (exportedAs === "default" ? about.file.replace(/\.\w+$/, "") : exportedAs);
  if ([...entries.values()].includes(value)) return;
  if (entries.has(name)) throw new sdk.Failure("SCORER_ERROR", `two entries are called \`${name}\`; set their \`name\``);
  entries.set(name, value);
}

export const loading = {
  /** The payload is a line of JSON about the plugin, a line with the source map, and a CommonJS bundle in a function. */
  load: reported((payload: Uint8Array) => {
    const mapStart = payload.indexOf(NEWLINE) + 1;
    const codeStart = payload.indexOf(NEWLINE, mapStart) + 1;
    about = JSON.parse(decode(payload.subarray(0, mapStart)));
    setSourceMap(payload.subarray(mapStart, codeStart));
    const module = { exports: {} };
    wait((0, eval)(decode(payload.subarray(codeStart)))(module, module.exports, requireSdk));
    const exported = Object.entries<Entry>(module.exports);
    // A name of its own goes before that of a list which holds it too.
    const isNamed = ([name, value]: [string, Entry]) => Number(name !== "default" && !Array.isArray(value));
    for (const [name, value] of exported.sort((a, b) => isNamed(b) - isNamed(a))) register(name, value);
    if (entries.size === 0) {
      const fix = 'import { scorer } from "scorebox" and write: export const my_check = scorer({ needs, score })';
      throw new sdk.Failure("SCORER_ERROR", `${about.file} exports no scorer or adapter; ${fix}`);
    }
  }),
};

export const setup = {
  describe() {
    const listed = [...entries].map(([name, { kind, description, config = {}, capabilities }]) => {
      return { name, kind, description, config: schemaOf(config), capabilities };
    });
    return JSON.stringify({ ...about, entries: listed });
  },

  configure: reported((name: string, given: string) => {
    const entry = entries.get(name);
    if (!entry) throw new sdk.Failure("SCORER_ERROR", `${about.file} has no entry \`${name}\``);
    active = entry as Entry & typeof active;
    config = withDefaults(entry.config ?? {}, JSON.parse(given));
    const declared = entry.kind === "scorer" ? entry.needs : ["inputs?", "tags?"];
    const needs = declared.map((need) => ({ field: need.replace(/\?$/, ""), required: !need.endsWith("?") }));
    fields = needs.map(({ field }) => field);
    readers.clear();
    isAdapter = entry.kind === "adapter";
    return JSON.stringify({
      needs,
      scope: fields.includes("session") || fields.includes("turns") ? "session" : "row",
      feedback: active.feedback,
      dynamic: !active.feedback,
      aggregations: active.aggregations,
      custom_aggregations: Object.keys(active.customAggregations ?? {}),
    });
  }),
};

export const answering = {
  answer(requests: string[]) {
    // Once is enough: the host scores the rows one by one if any of them draws a random number.
    dropUnusedEntropy();
    const replies: string[] = [];
    let reader!: Reader;
    for (let at = 0; at < requests.length; at += 1 + reader.length) {
      if (requests[at]) reader = readerFor(requests[at]);
      replies.push(answerOne(reader, requests, at + 1));
    }
    return replies.join("\n");
  },
};

export const running = {
  run(text: string) {
    const request = childCode.read(text);
    if (!("source" in request)) return childCode.finish(childCode.answer(request));
    return childCode.finish(request.tests == null ? childCode.start(request) : runTests(request));
  },
};

function readerFor(shape: string): Reader {
  if (readers.size > MAX_READERS) readers.clear();
  if (!readers.has(shape)) readers.set(shape, readerOf(JSON.parse(shape), fields));
  return readers.get(shape)!;
}

function answerOne(reader: Reader, values: string[], start: number): string {
  try {
    const request = reader.read(values, start);
    if (reader.isReduction) return scoreReply(reduce(request));
    if (isAdapter) return wait(predictionReply(() => active.predict(request.inputs, config, request.tags ?? {})));
    return scoreReply(wait(active.score(request as unknown as sdk.Row<sdk.Need>, config)));
  } catch (error) {
    dropTasks();
    return toJson({ error: lowerFailure(error) });
  }
}

function reduce(request: Request): number {
  if ("aggregate" in request) return Number(active.customAggregations![request.aggregate!](request.values!));
  if (!active.total) throw new TypeError("a scorer with corpus feedback needs a `total` function");
  return Number(active.total(request.values!, request.total!));
}
