/** Turns the places in a stack trace from the bundle's into the author's. */

import { decode } from "./text";

const BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
/** QuickJS calls evaluated code `<input>`. Other frames are native or ours. */
const BUNDLE_FRAME = /at (.*) \(<input>:(\d+):(\d+)\)/g;

/** A column of the bundle, then the file, line and column that it came from. */
type Segment = [number, number, number, number];

/** A child has none. */
let encodedMap: Uint8Array | undefined;
let map: { sources: string[]; lines: Segment[][] } | undefined;

/** Keeps the bundle's source map. It is read at the first error, so that no other instance pays for it. */
export function setSourceMap(json: Uint8Array) {
  encodedMap = json;
}

/** The error's name, message and frames. */
export function traceback(error: Error): string {
  if (!encodedMap) return String(error);
  map ??= parseMap(JSON.parse(decode(encodedMap)));
  let text = String(error);
  for (const [, name, line, column] of String(error.stack).matchAll(BUNDLE_FRAME)) {
    const place = map.lines[Number(line) - 1]?.findLast((segment) => segment[0] < Number(column));
    if (place) text += `\n    at ${name} (${map.sources[place[1]]}:${place[2] + 1}:${place[3] + 1})`;
  }
  return text;
}

function parseMap({ sources, mappings }: { sources: string[]; mappings: string }) {
  // Each number is the difference from the previous segment's.
  const last: Segment = [0, 0, 0, 0];
  const lines = mappings.split(";").map((line) => {
    last[0] = 0;
    return (line ? line.split(",") : []).map((segment): Segment => {
      numbersOf(segment).forEach((step, index) => index < 4 && (last[index] += step));
      return [...last];
    });
  });
  return { sources, lines };
}

/** Decodes variable-length quantities: five bits a digit, the sign in the lowest bit. */
function numbersOf(segment: string): number[] {
  const numbers = [];
  let [value, shift] = [0, 0];
  for (const letter of segment) {
    const digit = BASE64.indexOf(letter);
    value |= (digit & 31) << shift;
    shift += 5;
    if (digit < 32) {
      numbers.push(value & 1 ? -(value >> 1) : value >> 1);
      value = shift = 0;
    }
  }
  return numbers;
}
