/** An entry's settings, as a schema for the host and as a check of what the user gave. */

import { type Config, Failure, type JsonObject, type Setting, type Settings } from "../src";

export function schemaOf(settings: Settings) {
  const required = Object.keys(settings).filter((key) => settings[key].default === undefined);
  return { type: "object", properties: settings, required };
}

export function withDefaults(settings: Settings, given: JsonObject): Config<Settings> {
  const entries = Object.entries(settings).map(([key, setting]) => {
    const value = Object.hasOwn(given, key) ? given[key] : setting.default;
    if (value === undefined) throw new Failure("SCORER_ERROR", `the setting \`${key}\` is required`);
    if (Object.hasOwn(given, key) && !fits(value, setting)) {
      const wanted = setting.enum ? `one of ${JSON.stringify(setting.enum)}` : `of type ${setting.type}`;
      throw new Failure("SCORER_ERROR", `the setting \`${key}\` must be ${wanted}, not ${JSON.stringify(value)}`);
    }
    return [key, value];
  });
  return Object.fromEntries(entries);
}

function fits(value: unknown, setting: Setting): boolean {
  if (setting.enum) return setting.enum.includes(value);
  if (setting.type === "integer") return Number.isInteger(value);
  return value !== null && setting.type === (Array.isArray(value) ? "array" : typeof value);
}
