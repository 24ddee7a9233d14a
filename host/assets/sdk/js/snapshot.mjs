/** Makes runtime.wasm: QuickJS, with everything in runtime/ already evaluated. */

import { spawnSync } from "node:child_process";

import * as esbuild from "esbuild";

await esbuild.build({
  entryPoints: ["runtime/main.ts"],
  external: ["scorebox:*", "wasi:*"],
  bundle: true,
  format: "esm",
  target: "es2024",
  supported: { "async-await": false },
  outfile: "runtime.js",
});

const componentize = "node_modules/componentize-qjs/bin/componentize-qjs";
const flags = ["--sync", "--wit=runtime/wit", "--world=quickjs", "--js=runtime.js", "--output=runtime.wasm"];
process.exitCode = spawnSync(process.execPath, [componentize, ...flags], { stdio: "inherit" }).status ?? 1;
