/** The parts of the web platform that scorers and their packages expect, and QuickJS lacks. */

import "core-js/actual/structured-clone";
import "core-js/actual/url";
import "core-js/actual/url-search-params";
import { getStderr } from "wasi:cli/stderr@0.2.12";
import { getRandomBytes } from "wasi:random/random@0.2.12";

import { fetch } from "../src";
import { traceback } from "./stack";
import { bytesOf, encode, TextDecoder, TextEncoder } from "./text";

/** The most that WASI takes in one write. */
const WRITE_BYTES = 4096;

/** A value as a line of a log. */
export function show(value: unknown): string {
  if (value instanceof Error) return traceback(value);
  if (typeof value !== "object" || value instanceof RegExp) return String(value);
  try {
    return JSON.stringify(value, (_, item) => (item instanceof Map || item instanceof Set ? [...item] : item));
  } catch {
    return Object.prototype.toString.call(value);
  }
}

export function write(open: typeof getStderr, text: string) {
  const bytes = encode(text);
  using stream = open();
  for (let at = 0; at < bytes.length; at += WRITE_BYTES) stream.blockingWriteAndFlush(bytes.slice(at, at + WRITE_BYTES));
}

function print(...values: unknown[]) {
  write(getStderr, values.map(show).join(" ") + "\n");
}

function getRandomValues<T extends ArrayBufferView>(array: T): T {
  bytesOf(array).set(getRandomBytes(BigInt(array.byteLength)));
  return array;
}

function randomUUID() {
  const bytes = getRandomBytes(16n);
  bytes[6] = (bytes[6] & 0x0f) | 0x40;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

// QuickJS's own generator was seeded before the snapshot, and would repeat itself in every instance.
const entropy = new Uint32Array(256);
let unused = 0;
Math.random = () => {
  if (unused === 0) unused = getRandomValues(entropy).length;
  return ((entropy[--unused] >>> 11) * 2 ** 32 + entropy[--unused]) / 2 ** 53;
};

/** Each row has a seed of its own, so it must not use up what the row before it drew. */
export function dropUnusedEntropy() {
  unused = 0;
}

const printers = ["log", "info", "debug", "warn", "error", "trace", "dir", "table"];

Object.assign(globalThis, {
  console: {
    ...Object.fromEntries(printers.map((name) => [name, print])),
    assert: (holds: unknown, ...values: unknown[]) => void (holds || print("Assertion failed:", ...values)),
  },
  crypto: { getRandomValues, randomUUID },
  fetch,
  self: globalThis,
  TextDecoder,
  TextEncoder,
});
