// Makes the package, the embed and the page. Each is one file with the verifier inside, so that it
// can be copied anywhere and pinned by one hash.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { copyFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";

import { buildSync } from "esbuild";

import { trimmed } from "./trim.js";

/**
 * @param {string} entry
 * @param {Record<string, string>} texts What to put for each name in `src/built.d.ts`.
 * @param {import("esbuild").BuildOptions} [options]
 */
function bundle(entry, texts, options) {
  const define = Object.entries(texts).map(([name, text]) => [name, JSON.stringify(text)]);
  const { outputFiles } = buildSync({
    entryPoints: [entry],
    bundle: true,
    minify: true,
    target: "es2022",
    inject: ["src/page/uplot.js"],
    define: Object.fromEntries(define),
    ...options,
    write: false,
  });
  return outputFiles[0].text;
}

/**
 * @param {string} name
 * @param {string} text
 */
function save(name, text) {
  const path = `dist/${name}`;
  // Cargo builds `sworn` again if a file that it holds was written.
  if (!existsSync(path) || readFileSync(path, "utf8") !== text) writeFileSync(path, text);
}

/** @param {string} text */
function pin(text) {
  return `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
}

const wasm = trimmed(readFileSync(process.argv[2]));
if (WebAssembly.Module.imports(new WebAssembly.Module(wasm)).length > 0) {
  throw new Error("the verifier must import nothing");
}
// What browsers can unpack by themselves is a third larger.
const xz = ["--check=crc32", "--lzma2=preset=9e,dict=4MiB,pb=0,lc=4", "--threads=1"];
const packed = execFileSync("xz", xz, { input: wasm, maxBuffer: Infinity }).toString("base64");
const texts = {
  SWORN_WORKER: bundle(
    "src/worker.js",
    { SWORN_WASM: packed },
    { inject: [], alias: { "stream/web": "./src/streams.js" } },
  ),
  SWORN_STYLE: bundle("src/page/answer.css", {}).replaceAll(":root", ":host"),
};
const [script, style] = [bundle("src/page/main.js", texts), bundle("src/page/page.css", {})];
/** @type {Record<string, string>} */
const parts = { script, style, scriptHash: pin(script), styleHash: pin(style) };

mkdirSync("dist", { recursive: true });
save("index.js", bundle("src/index.js", texts, { format: "esm", minify: false, inject: [] }));
save("embed.js", bundle("src/page/embed.js", texts));
const page = readFileSync("src/page/index.html.in", "utf8");
save(
  "index.html",
  page.replace(/\{\{(\w+)\}\}/g, (_, name) => parts[name]),
);
for (const name of ["LICENSE-APACHE", "LICENSE-MIT"]) copyFileSync(`../${name}`, `dist/${name}`);
copyFileSync("node_modules/uplot/LICENSE", "dist/LICENSE-uPlot");
