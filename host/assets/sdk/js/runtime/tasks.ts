/**
 * The event loop. A call from the host is synchronous, and nothing runs QuickJS's own job queue during one. So the
 * bundler rewrites `async` functions in terms of the global `Promise`, and this one replaces it.
 */

import { subscribeDuration } from "wasi:clocks/monotonic-clock@0.2.12";

type Callback = (value: unknown) => unknown;
type Settled = { fulfilled: boolean; value: unknown };

let jobs: (() => void)[] = [];
const timers = new Map<number, { due: number; run: () => void }>();
let lastTimer = 0;
/** Milliseconds slept. The sandbox's clocks may stand still, so timers keep their own. */
let now = 0;

class QueuedPromise {
  #settled: Settled | undefined;
  #waiting: (() => void)[] = [];

  constructor(executor: (resolve: Callback, reject: Callback) => void) {
    this.#follow(executor);
  }

  static resolve(value: unknown) {
    return value instanceof this ? value : new this((resolve) => resolve(value));
  }

  then(onFulfilled?: Callback, onRejected?: Callback) {
    return new QueuedPromise((resolve, reject) => {
      const react = () => {
        const { fulfilled, value } = this.#settled!;
        const handler = fulfilled ? onFulfilled : onRejected;
        try {
          if (typeof handler === "function") resolve(handler(value));
          else (fulfilled ? resolve : reject)(value);
        } catch (error) {
          reject(error);
        }
      };
      (this.#settled ? jobs : this.#waiting).push(react);
    });
  }

  /** Takes the first outcome that `source` reports. */
  #follow(source: (resolve: Callback, reject: Callback) => void) {
    let reported = false;
    const report = (fulfilled: boolean) => (value: unknown) => {
      if (reported) return;
      reported = true;
      if (fulfilled && isThenable(value)) {
        jobs.push(() => this.#follow((resolve, reject) => value.then(resolve, reject)));
      } else {
        this.#settled = { fulfilled, value };
        for (const react of this.#waiting.splice(0)) jobs.push(react);
      }
    };
    try {
      source(report(true), report(false));
    } catch (error) {
      report(false)(error);
    }
  }
}

// The built-in `all`, `race`, `catch`, `finally` and the rest work on any class with a `then`.
Object.setPrototypeOf(QueuedPromise, Promise);
Object.setPrototypeOf(QueuedPromise.prototype, Promise.prototype);

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === "function";
}

function addTimer(run: (...args: unknown[]) => void, delay: number, args: unknown[], repeats: boolean, id: number) {
  const fire = () => {
    if (repeats) addTimer(run, delay, args, repeats, id);
    run(...args);
  };
  timers.set(id, { due: now + Math.max(Number(delay) || 0, 0), run: fire });
  return id;
}

function runNextTimer() {
  if (timers.size === 0) throw new Error("the returned promise never settles");
  const [id, timer] = [...timers].reduce((first, other) => (other[1].due < first[1].due ? other : first));
  timers.delete(id);
  if (timer.due > now) {
    using alarm = subscribeDuration(BigInt(Math.ceil(Math.min(timer.due - now, 2 ** 31) * 1e6)));
    alarm.block();
    now = timer.due;
  }
  timer.run();
}

/** Runs jobs and timers until `result` has a value. Timers that are left are dropped, so that no row meets another's. */
export function wait<T>(result: T | PromiseLike<T>): T {
  if (!isThenable(result) && jobs.length === 0 && timers.size === 0) return result;
  let settled: Settled | undefined;
  QueuedPromise.resolve(result).then(
    (value) => (settled = { fulfilled: true, value }),
    (value) => (settled = { fulfilled: false, value }),
  );
  try {
    while (!settled || jobs.length > 0) {
      if (jobs.length === 0) runNextTimer();
      for (const job of jobs.splice(0)) job();
    }
  } finally {
    dropTasks();
  }
  if (settled.fulfilled) return settled.value as T;
  throw settled.value;
}

/** Runs jobs and timers until there are none, as a program does. */
export function runAll() {
  while (jobs.length > 0 || timers.size > 0) {
    if (jobs.length === 0) runNextTimer();
    for (const job of jobs.splice(0)) job();
  }
}

/** Forgets the work that a failed call had queued. */
export function dropTasks() {
  jobs = [];
  timers.clear();
}

const clearTimer = (id: number) => void timers.delete(id);

Object.assign(globalThis, {
  Promise: QueuedPromise,
  queueMicrotask: (job: () => void) => void jobs.push(job),
  setTimeout: (run: () => void, delay = 0, ...args: unknown[]) => addTimer(run, delay, args, false, ++lastTimer),
  setInterval: (run: () => void, delay = 0, ...args: unknown[]) => addTimer(run, delay, args, true, ++lastTimer),
  clearTimeout: clearTimer,
  clearInterval: clearTimer,
});
