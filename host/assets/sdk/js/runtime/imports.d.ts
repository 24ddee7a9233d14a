// The imports of `wit/world.wit`, as componentize-qjs presents them.

declare module "scorebox:eval/host@1.1.0" {
  export function chat(request: string): string;
  export function embed(request: string): string;
  export function fetch(request: string): string;
  export function runCode(request: string): string;
}

declare module "wasi:cli/stderr@0.2.12" {
  export function getStderr(): Disposable & { blockingWriteAndFlush(contents: Uint8Array): void };
}

declare module "wasi:cli/stdout@0.2.12" {
  export function getStdout(): Disposable & { blockingWriteAndFlush(contents: Uint8Array): void };
}

declare module "wasi:clocks/monotonic-clock@0.2.12" {
  export function subscribeDuration(nanoseconds: bigint): Disposable & { block(): void };
}

declare module "wasi:random/random@0.2.12" {
  export function getRandomBytes(length: bigint): Uint8Array;
}

declare module "core-js/*";
