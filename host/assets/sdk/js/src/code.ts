/** Runs code that nobody trusts, such as a model's, in a child sandbox. */

import { host } from "./host";
import { decode, encode } from "./plain";

export interface CodeOptions {
  /** By default `javascript`. */
  language?: "python" | "javascript";
  /** With it the source is a program, and without it a module that can then be called. */
  stdin?: string;
  /** The scorer's own, unless these are lower. Memory and output are in bytes. */
  limits?: { fuel?: number; memory?: number; output?: number };
}

/** What came of running code, or of a call into it. */
export interface Ran {
  value: unknown;
  stdout: string;
  /** Why it did not finish. `docs/reference/interface.md` lists the kinds, such as `exception`, `exit` and `fuel`. */
  error: { kind: string; message: string } | null;
  fuel_used: number;
  /** Calls one of the code's functions with plain data. */
  call(name: string, ...args: unknown[]): Promise<Ran>;
  /** Runs `tests` in a child of their own, from which they call the code, as `passes_tests` does. */
  test(tests: string, entryPoint?: string): Promise<Ran>;
}

/** Passing a limit is the result's `error`, and throws nothing. */
export async function runCode(source: string, options: CodeOptions = {}): Promise<Ran> {
  return ask({ language: "javascript", ...options, source });
}

function refuse(): never {
  throw new TypeError("only plain data can be passed to the code");
}

function ask(request: object): Ran {
  const { child, value, stdout, error, fuel_used } = JSON.parse(host.runCode(JSON.stringify(request)));
  return {
    value: decode(value, (reference) => reference),
    stdout,
    error,
    fuel_used,
    call: async (name, ...args) => ask({ child, call: name, args: encode(args, refuse) }),
    test: async (tests, entryPoint) => ask({ tests: child, source: tests, entry_point: entryPoint }),
  };
}
