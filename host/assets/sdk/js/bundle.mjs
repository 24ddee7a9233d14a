/**
 * Bundles a script into the payload of the JavaScript runtime. None of the script's code runs here.
 *
 * The script may be a stranger's, and whatever is bundled can leave with a result. So esbuild only resolves names:
 * each file is read by `load`, which judges it by its real path.
 */

import { readFileSync, realpathSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import path from "node:path";

import * as esbuild from "esbuild";

// `about` is JSON, and `packages` a node_modules folder. Rust writes Windows paths with a prefix that esbuild lacks.
const [about, ...paths] = process.argv.slice(2);
const [entry, packages, output, ...include] = paths.map((given) => given.replace(/^\\\\\?\\/, ""));
const project = path.dirname(entry);

/** @type {Record<string, esbuild.Loader>} */
const CODE = { ".js": "js", ".mjs": "js", ".cjs": "js", ".ts": "ts", ".mts": "ts", ".cts": "ts" };

/** The names on the way from `folder` down to `file`, unless it lies elsewhere. */
function below(/** @type {string} */ folder, /** @type {string} */ file) {
  const relative = path.relative(folder, file);
  const names = relative.split(path.sep);
  return names[0] === ".." || path.isAbsolute(relative) ? undefined : names;
}

/** Why `file` may not be bundled, if it may not. */
function refusal(/** @type {string} */ file) {
  const isCode = path.extname(file) in CODE;
  const isVisibleIn = (/** @type {string} */ folder) => below(folder, file)?.every((name) => !name.startsWith("."));
  if (include.some(isVisibleIn) || (isCode && isVisibleIn(project))) return undefined;
  if (below(packages, file) && (isCode || file.endsWith(".json"))) return undefined;
  const kind = below(project, file) ? "is not one of the project's modules" : "is outside the script's folder";
  return `${file} ${kind}; if the plugin may carry it, run \`scorebox build\` with --include and that path`;
}

/** @type {{ files: Set<string>, packages: Set<string> }} */
const bundled = { files: new Set(), packages: new Set() };

/** Notes that the plugin carries `file`, or the package that it belongs to. */
function record(/** @type {string} */ file) {
  const names = below(packages, file);
  if (!names) {
    bundled.files.add(file);
    return;
  }
  // pnpm keeps each package below a node_modules of its own.
  const [first, second] = names.slice(names.lastIndexOf("node_modules") + 1);
  bundled.packages.add(first.startsWith("@") ? `${first}/${second}` : first);
}

/** @returns {esbuild.OnLoadResult} */
function load(/** @type {esbuild.OnLoadArgs} */ imported) {
  const file = realpathSync(imported.path);
  const text = refusal(file);
  if (text) return { errors: [{ text }] };
  record(file);
  const loader = CODE[path.extname(file)] ?? (file.endsWith(".json") ? "json" : "text");
  // esbuild would read any file that the last such comment names.
  const noSourceMap = path.extname(file) in CODE ? "\n//# sourceMappingURL=none:\n" : "";
  return { contents: readFileSync(file, "utf8") + noSourceMap, loader };
}

/** What to do about an import that cannot be found. */
function advice(/** @type {esbuild.Message} */ { text }) {
  const missing = /^Could not resolve "([^.].*)"/.exec(text)?.[1];
  if (!missing) return [];
  if (isBuiltin(missing)) return [{ text: "The sandbox is not Node. Use a package that also works in browsers." }];
  return [{ text: 'Add the package to "dependencies" in package.json, and install it if you keep a node_modules.' }];
}

try {
  const { outputFiles } = await esbuild.build({
    entryPoints: [entry],
    absWorkingDir: project,
    nodePaths: [packages],
    tsconfigRaw: {},
    plugins: [{ name: "scorebox", setup: (build) => build.onLoad({ filter: /./, namespace: "file" }, load) }],
    external: ["scorebox"],
    bundle: true,
    platform: "browser",
    format: "cjs",
    banner: { js: "(function (module, exports, require) {" },
    footer: { js: "})" },
    target: "es2024",
    // See runtime/tasks.ts.
    supported: { "async-await": false, "async-generator": false, "for-await": false },
    define: { global: "globalThis", "process.env.NODE_ENV": '"production"' },
    sourcemap: "external",
    sourcesContent: false,
    outfile: "bundle.js",
    write: false,
    logLevel: "silent",
  });
  // The path of packages in the cache belongs neither in the plugin nor in its digest.
  const isOwn = below(path.dirname(packages), project);
  const cached = path.relative(project, packages).replaceAll(path.sep, "/");
  const [map, code] = outputFiles.map(({ text }) => (isOwn ? text : text.replaceAll(cached, "node_modules")));
  const { sources, mappings } = JSON.parse(map);
  writeFileSync(output, [about, JSON.stringify({ sources, mappings }), code].join("\n"));
  const contents = { files: [...bundled.files].sort(), packages: [...bundled.packages].sort() };
  writeFileSync(`${output}.json`, JSON.stringify(contents));
} catch (failure) {
  const { errors } = /** @type {Partial<esbuild.BuildFailure>} */ (failure);
  if (!errors) throw failure;
  const messages = errors.map((error) => ({ ...error, pluginName: "", notes: advice(error) }));
  console.error((await esbuild.formatMessages(messages, { kind: "error", color: false })).join(""));
  process.exitCode = 1;
}
