// Bundles the page into `bundle.js`, which is checked in so that building scorebox needs no Node. With `--check`, it
// only says whether that file is current.

import { readFileSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";

const here = import.meta.dirname;
const licence = readFileSync(`${here}/../../../node_modules/preact/LICENSE`, "utf8").trim();
const { outputFiles } = buildSync({
  entryPoints: [`${here}/src/main.tsx`],
  bundle: true,
  minify: true,
  format: "esm",
  write: false,
  banner: { js: `/*! Made from src/ by bundle.mjs. It holds Preact, under this licence:\n${licence} */` },
});
const bundle = outputFiles[0].text;

if (!process.argv.includes("--check")) {
  writeFileSync(`${here}/bundle.js`, bundle);
} else if (readFileSync(`${here}/bundle.js`, "utf8") !== bundle) {
  console.error("host/analysis/page/bundle.js is out of date; run `npm run page`");
  process.exit(1);
}
