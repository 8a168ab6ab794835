// The npm package in Node, against real servers.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import test from "node:test";

import { SwornError, connect, project, verify } from "./installed.js";
import { COUNT, Scene, eventually, flipped, frozen } from "./scene.js";

const failing = (kind, message = /./) => ({ name: "SwornError", kind, message });

function storage() {
  const items = new Map();
  return { getItem: (name) => items.get(name) ?? null, setItem: (name, it) => items.set(name, it) };
}

test("an answer has exact values and a proof that verifies alone", async (t) => {
  const scene = new Scene(t);
  const [url, { key }] = [await scene.publisher(), scene];
  const client = connect(url, { key });
  const sql = `SELECT count(*), sum(total), min(ts), count(*) + 9007199254740993, true, 0.5::DOUBLE, max(item), NULL FROM sales`;
  const { rows, verdict, proof } = await client.query(sql);
  assert.deepEqual(rows, [
    [1000, "3247.00", "2026-03-01T00:00:00Z", 9007199254741993n, true, 0.5, "tea", null],
  ]);
  assert.deepEqual(
    verdict.streams.map(({ name, rows }) => [name, rows]),
    [["sales", 1000]],
  );
  assert.equal(await client.publisher(), url);

  assert.deepEqual((await verify(proof, { key })).rows, rows);
  await assert.rejects(verify(proof, { key, sql: COUNT }), failing("rejected"));
  await assert.rejects(verify(flipped(proof), { key }), failing("rejected"));
  await assert.rejects(client.query("SELECT nothing FROM sales"), failing("invalid", /nothing/));
  await assert.rejects(client.query("SELECT 1 FROM secrets"), failing("refused"));
  await assert.rejects(connect(url, { key: "x" }).query(COUNT), failing("invalid", /key/));
  assert.throws(() => connect(url, { key, maxAge: NaN }), SwornError);
  for (const slip of [{ witness: [key] }, { max_age: 1 }, { quorum: 0 }]) {
    assert.throws(() => connect(new URL(url), { key, ...slip }), failing("invalid"));
    await assert.rejects(verify(proof, { key, ...slip }), failing("invalid"));
  }
  assert.deepEqual((await verify(proof.slice().buffer, { key })).rows, rows);
  await assert.rejects(client.query("SELECT '1'::table(a int)"), failing("invalid"));
});

test("sizes past 32 bits and the deepest queries come out as they do natively", async (t) => {
  const scene = new Scene(t);
  const client = connect(await scene.publisher(), { key: scene.key });
  const item = (sql) => client.query(`SELECT ${sql} FROM sales WHERE _seq = 0`);
  await assert.rejects(item("lpad(item, 4294967301, 'x')"), failing("invalid"));
  assert.deepEqual((await item("substr(item, 4294967297), left(item, 4294967297)")).rows, [
    ["", "tea"],
  ]);
  assert.deepEqual((await client.query("SELECT item FROM sales OFFSET 4294967296")).rows, []);
  const many = Array.from({ length: 900 }, (_, n) => `_seq = ${n}`).join(" OR ");
  assert.deepEqual((await client.query(`${COUNT} WHERE ${many}`)).rows, [[900]]);
});

test("a lying, frozen or absent server is passed over, or else is the error", async (t) => {
  const scene = new Scene(t);
  const [url, { key }] = [await scene.publisher(), scene];
  const proxy = await scene.proxy(url);
  proxy.change = flipped;
  await assert.rejects(connect([proxy.url], { key }).query(COUNT), failing("rejected"));
  const { rows, verdict } = await connect([proxy.url, url], { key }).query(COUNT);
  assert.deepEqual(rows, [[1000]]);
  assert.match(verdict.warnings[0], /rejected/);

  proxy.change = frozen();
  const strict = connect(proxy.url, { key, maxAge: 1 });
  await eventually(() => assert.rejects(strict.query(COUNT), failing("stale", /old/)));
  const moved = await scene.serve((_, response) =>
    response.writeHead(307, { location: `${url}/v1/query` }).end(),
  );
  await assert.rejects(connect(moved, { key }).query(COUNT), failing("failed"));

  const stop = new AbortController();
  const silent = await scene.serve(() => stop.abort());
  await assert.rejects(connect(silent, { key }).query(COUNT, stop), { name: "AbortError" });
});

test("what one client saw holds the next to the same history", async (t) => {
  const scene = new Scene(t);
  for (const copy of ["old", "fork"])
    cpSync(join(scene.dir, "pub"), join(scene.dir, copy), { recursive: true });
  scene.ingest("2026-03-02T00:00:00Z,tea,1.00\n", "--data", "pub");
  scene.ingest("2026-03-02T00:00:00Z,tea,2.00\n", "--data", "fork");
  scene.ingest("2026-03-02T00:01:00Z,tea,3.00\n", "--data", "fork");
  const [old, url, fork] = await Promise.all(
    ["old", "pub", "fork"].map((dir) => scene.start(["serve", "--data", dir])),
  );
  const options = { key: scene.key, storage: storage() };
  const count = async (url) => (await connect(url, options).query(COUNT)).rows[0][0];

  assert.deepEqual([await count(old), await count(url)], [1000, 1001]);
  await assert.rejects(count(old), failing("stale", /before a checkpoint/));
  const { kind, evidence } = await count(fork).catch((error) => error);
  assert.equal(kind, "rejected");
  writeFileSync(join(scene.dir, "evidence"), evidence);
  scene.run("verify", "--fork", "evidence", "--key", scene.key);
});

test("witnesses are demanded", async (t) => {
  const scene = new Scene(t);
  const { key } = scene;
  const witness = (dir) => scene.start(["witness", "--data", dir, "--name", dir, "--key", key]);
  const [address] = await Promise.all([witness("a"), witness("b")]);
  const witnesses = ["a", "b"].map((dir) => scene.run("key", "--data", dir));
  const url = await scene.publisher("--witness", `${witnesses[0]}@${address}`);
  await eventually(() => connect(url, { key, witnesses, quorum: 1 }).query(COUNT));
  await assert.rejects(
    connect(url, { key, witnesses }).query(COUNT),
    failing("rejected", /1 of the 2/),
  );
  assert.throws(() => connect(url, { key, witnesses, quorum: 0 }), failing("invalid"));
});

test("a watch gives each window once, corrects it, and goes round a liar", async (t) => {
  const scene = new Scene(t);
  const token = scene.sql(
    "CREATE USER till; GRANT INSERT ON sales TO till; ALTER STREAM sales SET (lateness = '0 seconds')",
  );
  const [url, { key }] = [await scene.publisher(), scene];
  const add = (time) => scene.ingest(`${time},tea,1.00\n`, "--server", url, "--token", token);
  const [proxy, warnings] = [await scene.proxy(url), []];
  const sql = "SELECT count(*) FROM TUMBLE(sales, ts, INTERVAL '8 hours')";
  const onWarning = (warning) => warnings.push(warning);
  const watch = connect([proxy.url, url], { key }).watch(sql, { fromStart: true, onWarning });
  const next = async () => {
    const { kind, window, rows } = (await watch.next()).value;
    return [kind, window[0].slice(11, 13), rows[0][0]];
  };

  assert.deepEqual(
    [await next(), await next()],
    [
      ["insert", "00", 480],
      ["insert", "08", 480],
    ],
  );
  proxy.change = flipped;
  add("2026-03-01T01:00:00Z");
  assert.deepEqual(await next(), ["correct", "00", 481]);
  add("2026-03-02T00:00:01Z");
  assert.deepEqual(await next(), ["insert", "16", 40]);
  assert.match(warnings.join(), /rejected/);
  await watch.return();
  await assert.rejects(connect(proxy.url, { key }).watch(sql).next(), failing("rejected"));
});

test("a mirror is shown a ticket, and never the token", async (t) => {
  const scene = new Scene(t);
  const proxy = await scene.proxy();
  const [own, token] = scene
    .sql(
      `REVOKE SELECT ON sales FROM PUBLIC; CREATE USER cdn WITH (mirror = '${proxy.url}'); CREATE USER lab;
       GRANT SELECT ON sales TO cdn, lab`,
    )
    .split("\n");
  const [url, { key }] = [await scene.publisher(), scene];
  proxy.upstream = await scene.mirror(url, { SWORN_MIRROR_TOKEN: own });

  for (const server of [url, proxy.url]) {
    const { rows } = await eventually(() => connect(server, { key, token }).query(COUNT));
    assert.deepEqual(rows, [[1000]]);
    await assert.rejects(connect(server, { key }).query(COUNT), failing("refused"));
  }
  assert.match(proxy.requests.join(), /Ticket /);
  assert.ok(!proxy.requests.join().includes(token.split("_")[1]));
});

test("a program that uses the package type-checks, and ends by itself", async (t) => {
  const scene = new Scene(t);
  const program = `
    import { connect } from "sworn-client";
    const answer = await connect("${await scene.publisher()}", { key: "${scene.key}" }).query("${COUNT}");
    // @ts-expect-error A verdict has no such field.
    answer.verdict.nothing;
    console.log(answer.verdict.streams[0].name.toUpperCase(), answer.rows[0][0]);`;
  writeFileSync(join(project, "program.ts"), program);
  const run = (file, ...words) => execFileSync(file, words, { cwd: project, encoding: "utf8" });
  run(resolve("node_modules/.bin/tsc"), "--strict", "--module", "nodenext", "program.ts");
  assert.equal(run(process.execPath, "program.js"), "SALES 1000\n");
});
