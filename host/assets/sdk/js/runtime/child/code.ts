/** The runtime as a child that holds untrusted code. That can rewrite all of this, so nothing here is a guard. */

import { decode, encode } from "../../src/plain";
import { runAll, wait } from "../tasks";
import { asScript, type CodeError, flush, installNode, state } from "./node";

export interface Start {
  source: string;
  setup?: string | null;
  stdin?: string | null;
  tests?: number | null;
  entry_point?: string | null;
}

export interface Ask {
  get?: string;
  call?: string;
  apply?: string;
  args?: unknown[];
}

export interface Reply {
  value?: unknown;
  args?: unknown;
  error?: CodeError;
}

type Callable = (...args: unknown[]) => unknown;
type Fields = Record<string, unknown>;

/** Reads a name in the code's own scope. */
export type Scope = (name: string) => unknown;

let scope: Scope;
/** Those that references stand for. */
const objects: object[] = [];

/** What tests may do with an object. */
const OPERATIONS: Record<string, (target: never, ...args: never[]) => unknown> = {
  call: (target: Callable, ...args) => target(...args),
  new: (target: Callable, ...args) => Reflect.construct(target, args),
  getattr: (target: Fields, key: string) => (typeof target[key] === "function" ? target[key].bind(target) : target[key]),
  setattr: (target: Fields, key: string, value) => (target[key] = value),
  iter: (target: Iterable<unknown>) => [...target],
};

export const read = (text: string): Start | Ask => JSON.parse(text);

/** Runs `source` within `outer`, so that it may declare the same names again. */
export function evaluate(source: string, outer: Scope = eval): Scope {
  return outer(`(function () { ${source}\n;return (name$) => eval(name$); })()`) as Scope;
}

/** It is the start of a prompt, which need not be whole by itself. What it then fails to define is missed later. */
export function runSetup(setup: string | null | undefined): Scope | undefined {
  try {
    return setup ? evaluate(asScript(setup)) : undefined;
  } catch {
    return undefined;
  }
}

export function start({ source, setup, stdin }: Start): Reply {
  installNode(stdin);
  return attempt(() => {
    scope = evaluate(asScript(source), runSetup(setup));
    if (stdin != null) runAll();
    return {};
  });
}

export function answer(request: Ask): Reply {
  return attempt(() => {
    if (request.get !== undefined) return { value: encode(named(request.get), refer) };
    const given = request.args ?? [];
    const args = decode(given, ({ id }) => objects[id]) as never[];
    const target = request.call === undefined ? OPERATIONS[request.apply!] : named(request.call);
    const value = encode(wait((target as Callable)(...args)), refer);
    const after = encode(args, refer);
    return JSON.stringify(after) === JSON.stringify(given) ? { value } : { value, args: after };
  });
}

function named(name: string): unknown {
  const found = scope(/^[\w$]+$/.test(name) ? `typeof ${name} === "undefined" ? undefined : ${name}` : name);
  const exported = (globalThis as unknown as { module: { exports: Fields } }).module.exports;
  if (found === undefined && !Object.hasOwn(exported, name)) throw new ReferenceError(`the code does not define \`${name}\``);
  return found === undefined ? exported[name] : found;
}

function refer(value: object) {
  if (!objects.includes(value)) objects.push(value);
  return { $: "object", id: objects.indexOf(value), type: typeof value };
}

function attempt(work: () => Reply): Reply {
  let reply: Reply;
  try {
    reply = work();
  } catch (thrown) {
    reply = { error: describe(thrown) };
  }
  return state.ending ? { error: state.ending } : reply;
}

export function describe(thrown: unknown): CodeError {
  const isError = thrown instanceof Error;
  const types = isError ? [thrown.name, Object.getPrototypeOf(thrown.constructor).name] : [];
  const text = String(isError ? thrown.message : thrown).toWellFormed();
  return { kind: "exception", message: `threw ${String(thrown).toWellFormed()}`, text: text.slice(0, 1000), types };
}

export function finish(reply: Reply): string {
  flush();
  return JSON.stringify(reply);
}
