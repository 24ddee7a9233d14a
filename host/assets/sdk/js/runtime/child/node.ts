/** The little of Node that solutions and their tests use: input, output, `exit` and `assert`. */

import { getStdout } from "wasi:cli/stdout@0.2.12";

import { show, write } from "../globals";
import { assert } from "./assert";

export interface CodeError {
  kind: string;
  message: string;
  [more: string]: unknown;
}

/** Stops the code. It is kept in `state.ending` too, in case that catches it. */
export class Ended {}

export const state = { ending: undefined as CodeError | undefined, printed: [] as string[] };

export function end(error: CodeError): never {
  state.ending ??= error;
  throw new Ended();
}

export function print(text: unknown) {
  if (!state.ending) state.printed.push(String(text));
  return true;
}

export function flush() {
  if (state.printed.length > 0) write(getStdout, state.printed.splice(0).join(""));
}

/** What sends `events` to its listeners once the program's first turn is over. */
function emitter(events: () => [name: string, value?: string][]) {
  const listeners: [string, (value?: string) => void][] = [];
  const emit = () => {
    for (const [name, value] of events()) for (const [wanted, listener] of listeners) if (wanted === name) listener(value);
  };
  const self = {
    on(name: string, listener: () => void) {
      if (listeners.push([name, listener]) === 1) setTimeout(emit);
      return self;
    },
    setEncoding: () => self,
    resume: () => self,
    close() {},
  };
  return self;
}

function modulesFor(stdin: string): Record<string, unknown> {
  const lines = () => (stdin ? stdin.replace(/\r?\n$/, "").split(/\r?\n/) : []);
  const lineEvents = (): [string, string?][] => [...lines().map((line): [string, string] => ["line", line]), ["close"]];
  return {
    assert,
    "assert/strict": assert.strict,
    fs: {
      readFileSync(path: unknown) {
        if (path === 0 || path === "/dev/stdin") return stdin;
        throw new Error(`ENOENT: no such file or directory, open '${path}'`);
      },
      writeSync: (descriptor: number, text: unknown) => descriptor === 1 && print(text),
    },
    process: {
      argv: ["node", "main.js"],
      env: {},
      exit: (status = 0) => end({ kind: "exit", message: `exited with status ${status}`, status }),
      stdin: Object.assign(emitter(() => [["data", stdin], ["end"]]), { fd: 0 }),
      stdout: { write: print },
      stderr: { write: () => true },
    },
    readline: { createInterface: () => emitter(lineEvents) },
  };
}

export function installNode(stdin: string | null | undefined) {
  const modules = modulesFor(stdin ?? "");
  const module = { exports: {} };
  function require(name: string) {
    const bare = name.replace(/^node:/, "");
    if (Object.hasOwn(modules, bare)) return modules[bare];
    end({ kind: "unsupported", message: `imports \`${name}\`, which the sandbox lacks` });
  }
  Object.assign(require, { main: stdin == null ? undefined : module });
  Object.assign(globalThis, { global: globalThis, module, exports: module.exports, process: modules.process, require });
  console.log = console.info = (...values) => print(values.map(show).join(" ") + "\n");
}

/** `source` as a script: its imports become `require`, and its exports plain declarations. No line moves. */
export function asScript(source: string): string {
  const withoutProse = source.replace(/\/\*[^]*?\*\/|\/\/.*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'/g, "");
  // Nothing runs QuickJS's own job queue, so what follows an `await` would silently never happen.
  if (/\bawait[\s(]|\basync\s+[\w(]|\basync\s*\(/.test(withoutProse)) {
    end({ kind: "unsupported", message: "uses `async` or `await`, which the sandbox cannot run here" });
  }
  const required = (_: string, names: string, from: string) => {
    return `const ${names.replace(/^\* as /, "").replaceAll(" as ", ": ")} = require(${from});`;
  };
  return source
    .replace(/^#!.*/, "")
    .replace(/^import (.+) from (["'].+["']);?/gm, required)
    .replace(/^export (default )?(?=(function|class|const|let|var)\b)/gm, "")
    .replace(/^export (default \w+|\{[^}\n]*\});?/gm, "");
}
