/** Node's `assert`, as far as tests use it. */

export class AssertionError extends Error {
  override name = "AssertionError";
}

type Same = (left: unknown, right: unknown) => boolean;

const isObject = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null;
const loosely: Same = (left, right) => left == right || Object.is(left, right);

function deeply(same: Same): Same {
  const equal: Same = (left, right) => {
    if (!isObject(left) || !isObject(right)) return isObject(left) === isObject(right) && same(left, right);
    if (Object.prototype.toString.call(left) !== Object.prototype.toString.call(right)) return false;
    if (left instanceof Date) return Number(left) === Number(right);
    if (left instanceof Set || left instanceof Map) {
      const [ours, theirs] = [[...left], [...(right as unknown as Set<unknown>)]];
      const covers = (all: unknown[], some: unknown[]) => some.every((item) => all.some((one) => equal(one, item)));
      return ours.length === theirs.length && covers(ours, theirs) && covers(theirs, ours);
    }
    const keys = Object.keys(left);
    if (keys.length !== Object.keys(right).length) return false;
    return keys.every((key) => Object.hasOwn(right, key) && equal(left[key], right[key]));
  };
  return equal;
}

function ok(holds: unknown, message?: unknown) {
  if (!holds) throw message instanceof Error ? message : new AssertionError(String(message ?? ""));
}

const holding = (same: Same) => (left: unknown, right: unknown, message?: unknown) => ok(same(left, right), message);
const failing = (same: Same) => (left: unknown, right: unknown, message?: unknown) => ok(!same(left, right), message);

function fits(error: unknown, expected: unknown): boolean {
  if (expected instanceof RegExp) return expected.test(String(error));
  if (typeof expected === "function") {
    return expected === Error || expected.prototype instanceof Error ? error instanceof expected : expected(error) === true;
  }
  if (!isObject(expected)) return true;
  return Object.entries(expected instanceof Error ? { message: expected.message } : expected).every(([key, wanted]) => {
    const found = isObject(error) ? error[key] : undefined;
    return wanted instanceof RegExp ? wanted.test(String(found)) : deeply(Object.is)(found, wanted);
  });
}

function throws(run: () => unknown, expected?: unknown) {
  try {
    run();
  } catch (error) {
    return ok(fits(error, expected), "another exception was thrown");
  }
  ok(false, "nothing was thrown");
}

const common = {
  AssertionError,
  ok,
  throws,
  doesNotThrow: (run: () => unknown) => void run(),
  fail: (message?: unknown) => ok(false, message),
  match: (text: string, pattern: RegExp, message?: unknown) => ok(pattern.test(text), message),
  strictEqual: holding(Object.is),
  notStrictEqual: failing(Object.is),
  deepStrictEqual: holding(deeply(Object.is)),
  notDeepStrictEqual: failing(deeply(Object.is)),
};

function assertBy(same: Same) {
  const equality = { equal: holding(same), notEqual: failing(same) };
  const depth = { deepEqual: holding(deeply(same)), notDeepEqual: failing(deeply(same)) };
  return Object.assign((holds: unknown, message?: unknown) => ok(holds, message), common, equality, depth);
}

export const assert = Object.assign(assertBy(loosely), { strict: assertBy(Object.is) });
