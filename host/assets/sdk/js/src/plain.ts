/** Plain data as JSON, which is all that crosses to and from a child. Other types are `{"$": KIND, "value": …}`. */

export interface Reference {
  $: "object";
  id: number;
  type: string;
}

const FLOATS: Record<string, number> = { nan: NaN, inf: Infinity, "-inf": -Infinity, "-0.0": -0 };

/** What `JSON.stringify` can write. `refer` gives what stands for an object that is not plain. */
export function encode(value: unknown, refer: (value: object) => unknown): unknown {
  const tagged = (kind: string, plainer?: unknown) => ({ $: kind, value: encode(plainer ?? null, refer) });
  switch (typeof value) {
    case "undefined":
      return tagged("undefined");
    case "bigint":
      return tagged("int", value.toString(16));
    case "number":
      if (Number.isFinite(value) && !Object.is(value, -0)) return value;
      return tagged("float", Object.keys(FLOATS).find((name) => Object.is(FLOATS[name], value)));
    case "symbol":
      return String(value);
    case "function":
      return refer(value);
    case "object":
      break;
    default:
      return value;
  }
  if (value === null) return null;
  if (Array.isArray(value)) return Array.from(value, (item) => encode(item, refer));
  if (value instanceof Set) return tagged("set", [...value]);
  if (value instanceof Map) return tagged("dict", [...value]);
  if (value instanceof Date) return tagged("datetime", value.toISOString());
  const entries = Object.entries(value);
  const isPlain = [Object.prototype, null].includes(Object.getPrototypeOf(value));
  if (!isPlain || entries.some(([, item]) => typeof item === "function")) return refer(value);
  if ("$" in value) return tagged("record", entries);
  return Object.fromEntries(entries.map(([key, item]) => [key, encode(item, refer)]));
}

/** The reverse, of parsed JSON. `resolve` is given each reference to an object. */
export function decode(json: unknown, resolve: (reference: Reference) => unknown): unknown {
  if (typeof json !== "object" || json === null) return json;
  if (Array.isArray(json)) return json.map((item) => decode(item, resolve));
  if (!("$" in json)) return Object.fromEntries(Object.entries(json).map(([key, item]) => [key, decode(item, resolve)]));
  if (json.$ === "object") return resolve(json as Reference);
  const value = decode((json as { value?: unknown }).value, resolve);
  switch (json.$) {
    case "undefined":
      return undefined;
    case "int":
      return BigInt(`0x${String(value).replace(/^-?(0x)?/, "")}`) * (String(value).startsWith("-") ? -1n : 1n);
    case "float":
      return Number(FLOATS[String(value)]);
    case "set":
    case "frozenset":
      return new Set(value as unknown[]);
    case "dict":
      return new Map(value as [unknown, unknown][]);
    case "record":
      return Object.fromEntries(value as [string, unknown][]);
    case "datetime":
      return new Date(String(value));
    default:
      return value;
  }
}
