// Real servers in a scratch directory, and a proxy that can be made to misbehave.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { buffer } from "node:stream/consumers";

export const DIST = resolve(process.env.SWORN_DIST ?? "../dist");
export const COUNT = "SELECT count(*) AS sales FROM sales";

export class Scene {
  dir = mkdtempSync(join(tmpdir(), "sworn-web-"));
  #stops = [];

  /** The public stream `sales` of `pub` has 1,000 rows, one a minute. */
  constructor(test) {
    test?.after(() => this.end());
    const row = (n) =>
      `${new Date(Date.UTC(2026, 2, 1, 0, n)).toISOString()},${["tea", "cake", "<b>jam</b>"][n % 3]},${n % 7}.25\n`;
    this.ingest(
      Array.from({ length: 1000 }, (_, n) => row(n)).join(""),
      "--data",
      "pub",
      "--public",
    );
    this.key = this.run("key", "--data", "pub");
  }

  get #options() {
    return { cwd: this.dir, env: { XDG_STATE_HOME: join(this.dir, "state") } };
  }

  run(...words) {
    return execFileSync(join(DIST, "sworn"), words, {
      ...this.#options,
      encoding: "utf8",
      stdio: "pipe",
    }).trim();
  }

  /** For a command that calls a server of this process. */
  async runBeside(...words) {
    const child = spawn(join(DIST, "sworn"), words, this.#options);
    const [out, err, [code]] = await Promise.all([
      buffer(child.stdout),
      buffer(child.stderr),
      once(child, "close"),
    ]);
    if (code !== 0) throw new Error(String(err));
    return String(out).trim();
  }

  sql(script) {
    return this.run("sql", "--data", "pub", script);
  }

  ingest(rows, ...flags) {
    writeFileSync(join(this.dir, "sales.csv"), `ts,item,total\n${rows}`);
    this.run("ingest", "sales.csv", "--stream", "sales", "--again", ...flags);
  }

  /** Starts a server, and gives its address. */
  start(words, env = {}) {
    const options = this.#options;
    const child = spawn(join(DIST, "sworn"), [...words, "--listen", "0"], {
      ...options,
      env: { ...options.env, ...env },
    });
    const stop = async () =>
      child.exitCode === null && child.kill("SIGKILL") && once(child, "close");
    this.#stops.push(stop);
    let log = "";
    return new Promise((resolve, reject) => {
      child.on("close", () => reject(new Error(log)));
      child.stderr.on("data", (text) => {
        const [, url] = /listening on (\S+)\s/.exec((log += text)) ?? [];
        if (url) resolve(url);
      });
    });
  }

  publisher(...flags) {
    return this.start(["serve", "--data", "pub", ...flags]);
  }

  mirror(from, env) {
    return this.start(["mirror", "--data", "mir", "--from", from, "--key", this.key], env);
  }

  async serve(handle) {
    const server = createServer(handle).listen(0, "127.0.0.1");
    await once(server, "listening");
    this.#stops.push(() => (server.closeAllConnections(), server.close()));
    return `http://127.0.0.1:${server.address().port}`;
  }

  /** Passes requests on to `upstream`, notes them, and has `change` see each proof. */
  async proxy(upstream) {
    const proxy = { upstream, requests: [], change: (proof) => proof };
    proxy.url = await this.serve(async (request, response) => {
      const [{ method, url }, body] = [request, await buffer(request)];
      const wanted = ([name]) => /^(authorization|origin|access-control-)/.test(name);
      const headers = Object.fromEntries(Object.entries(request.headers).filter(wanted));
      proxy.requests.push(JSON.stringify([method, url, request.headers, String(body)]));
      try {
        const reply = await fetch(proxy.upstream + url, {
          method,
          headers,
          body: method === "POST" ? body : undefined,
        });
        let bytes = Buffer.from(await reply.arrayBuffer());
        if (/^\/v1\/(query|watch)/.test(url) && method !== "OPTIONS" && reply.ok)
          bytes = await proxy.change(bytes);
        response
          .writeHead(reply.status, Object.fromEntries([...reply.headers].filter(wanted)))
          .end(bytes);
      } catch {
        response.destroy();
      }
    });
    return proxy;
  }

  async end() {
    await Promise.all(this.#stops.map((stop) => stop()));
    rmSync(this.dir, { recursive: true });
  }
}

export function flipped(proof) {
  return Buffer.from(proof).fill(proof.at(-2) ^ 1, proof.length - 2, proof.length - 1);
}

/** Replays the first proof that it is shown. */
export function frozen() {
  let first;
  return (proof) => (first ??= proof);
}

export async function eventually(attempt) {
  for (const end = Date.now() + 60_000; ; await new Promise((go) => setTimeout(go, 50))) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > end) throw error;
    }
  }
}
