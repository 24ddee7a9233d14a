/** The runtime as a child that holds tests. The code that they test is in another, and all that it sends is hostile. */

import { host } from "../../src";
import { decode, encode, type Reference } from "../../src/plain";
import { show } from "../globals";
import { runAll } from "../tasks";
import { assert, AssertionError } from "./assert";
import { type Ask, describe, type Reply, runSetup, type Start } from "./code";
import { asScript, type CodeError, end, installNode, print, state } from "./node";

const ERRORS = { Error, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError };

let hasUsedCode = false;
let returned: [unknown] | undefined;
let raised: [unknown, CodeError] | undefined;
const remotes = new Map<number, object>();
const references = new Map<object, Reference>();

/** An object of the code. It never equals plain data, and never turns into a number or a text. */
function remote(reference: Reference): object {
  const made: object =
    remotes.get(reference.id) ??
    new Proxy(function () {}, {
      apply: (_, __, args) => (returned = [apply("call", made, ...args)])[0],
      construct: (_, args) => apply("new", made, ...args) as object,
      set: (_, key, value) => (apply("setattr", made, String(key), value), true),
      get(target, key) {
        if (key === Symbol.iterator) return () => (apply("iter", made) as unknown[])[Symbol.iterator]();
        if (key === Symbol.toPrimitive) return () => "[an object of the code]";
        const isOurs = typeof key === "symbol" || key === "then" || key === "toJSON" || key in target;
        return isOurs && !["name", "length"].includes(key as string) ? Reflect.get(target, key) : apply("getattr", made, key);
      },
    });
  remotes.set(reference.id, made);
  references.set(made, reference);
  return made;
}

function refer(value: object): Reference {
  const message = "pass the code a function or a class's object, but only plain data and its own objects can be passed";
  return references.get(value) ?? end({ kind: "tests", message });
}

function ask(request: Ask): { value: unknown; args?: unknown[] } {
  const { value, args, stdout, error } = JSON.parse(host.runCode(JSON.stringify(request)));
  print(stdout);
  if (!error) return { value: decode(value, remote), args: decode(args, remote) as unknown[] | undefined };
  if (error.kind !== "exception") end(error);
  const types: string[] = Array.isArray(error.types) ? error.types : [];
  const kind = (types.find((name) => Object.hasOwn(ERRORS, name)) ?? "Error") as keyof typeof ERRORS;
  raised = [Object.assign(new ERRORS[kind](error.text), { name: types[0] ?? "Error" }), error];
  throw raised[0];
}

function apply(operation: string, ...given: unknown[]): unknown {
  const request = { apply: operation, args: encode(given, refer) as unknown[] };
  hasUsedCode = true;
  const { value, args } = ask(request);
  given.forEach((old, at) => args && typeof old === "object" && old && overwrite(old, args[at]));
  return value;
}

/** Makes an argument what the call has made of its copy. */
function overwrite(old: object, changed: unknown) {
  if (Array.isArray(old)) old.length = 0;
  else for (const key of Object.keys(old)) Reflect.deleteProperty(old, key);
  Object.defineProperties(old, Object.getOwnPropertyDescriptors(changed));
}

/** What the tests do not define. The code comes last, so that it cannot replace a helper or a built-in. */
function namesFor({ setup, entry_point }: Start): object {
  const helpers = runSetup(setup);
  const found = new Map<string, unknown>();
  function has(name: string) {
    if (name !== entry_point && name in globalThis) return false;
    if (name !== entry_point && helpers && helpers(`typeof ${name}`) !== "undefined") return found.set(name, helpers(name));
    try {
      const { value } = ask({ get: name });
      hasUsedCode ||= typeof value !== "function";
      return found.set(name, value);
    } catch (thrown) {
      if (thrown instanceof ReferenceError) return false;
      throw thrown;
    }
  }
  const isKnown = (name: string) => typeof found.get(name) === "function" || Boolean(has(name));
  return new Proxy({}, { has: (_, name) => isKnown(String(name)), get: (_, name) => found.get(name as string) });
}

export function runTests(request: Start): Reply {
  installNode(undefined);
  const suite = (_: string, run: () => void) => run();
  Object.assign(globalThis, { assert, describe: suite, it: suite, test: suite });
  console.assert = assert.ok;
  let error: CodeError | undefined;
  try {
    const body = `with (names$) return (function () { ${asScript(request.source)}\n;return (name$) => eval(name$); })()`;
    const tests = new Function("names$", body);
    const candidate = request.entry_point ? ask({ get: request.entry_point }).value : undefined;
    if (request.entry_point && typeof candidate !== "function") {
      end({ kind: "assertion", message: `defines \`${request.entry_point}\`, but not as a function or a class` });
    }
    const scope = tests(namesFor(request));
    const check = scope(`typeof check === "function" && check`);
    if (request.entry_point && check && !references.has(check)) check(candidate);
    runAll();
    const unused = "never use the code; if they define `check`, give the name of its function as `entry_point`";
    error = hasUsedCode ? undefined : { kind: "tests", message: unused };
  } catch (thrown) {
    error = blame(thrown, request);
  }
  return { error: state.ending ?? error };
}

/** Once the code has been used, what goes wrong is its fault, unless it cannot be. */
function blame(thrown: unknown, { source, entry_point }: Start): CodeError {
  // `new Function` puts two lines before the source.
  const lines = [...String((thrown as Error | undefined)?.stack).matchAll(/<input>:(\d+)/g)].map(([, line]) => Number(line) - 2);
  const line = source.split("\n")[lines[0] - 1]?.trim().slice(0, 200);
  const place = line ? ` on line ${lines[0]} of the tests, \`${line}\`` : "";
  if (raised && thrown === raised[0]) return { ...raised[1], message: raised[1].message + place };
  const missing = thrown instanceof ReferenceError ? /^'?([\w$]+)/.exec(thrown.message)?.[1] : undefined;
  if (missing && !entry_point && source.includes(`${missing}(`)) {
    return { kind: "exception", message: `does not define \`${missing}\``, types: ["ReferenceError"] };
  }
  const what = describe(thrown).message;
  if (!hasUsedCode || missing) return { kind: "tests", message: what + place };
  const gave = returned ? `; its last call gave ${show(returned[0]).slice(0, 200)}` : "";
  const failed = thrown instanceof AssertionError ? "failed" : `failed, as the tests ${what},`;
  return { kind: "assertion", message: failed + place + gave };
}
