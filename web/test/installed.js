// The npm package, as a new project gets it from its archive.

import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { DIST } from "./scene.js";

const { name, version } = JSON.parse(readFileSync("package.json", "utf8"));
export const project = mkdtempSync(join(tmpdir(), "sworn-project-"));
process.on("exit", () => rmSync(project, { recursive: true }));
writeFileSync(join(project, "package.json"), '{ "type": "module" }');
writeFileSync(join(project, "main.js"), `export * from "${name}";`);
execFileSync("npm", ["install", "--offline", "--no-audit", join(DIST, `${name}-${version}.tgz`)], {
  cwd: project,
});

export const { SwornError, connect, verify } = await import(join(project, "main.js"));
