// The WebAssembly verifier makes of each proof just what the native one does.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";

import { verify } from "./installed.js";

const VECTORS = ["../docs/design/vectors.txt", "../crates/sworn-engine/tests/engine/format1.txt"];
const REJECTED = "error: the proof is rejected";
const field = (text, name) =>
  [...text.matchAll(new RegExp(`^${name} = (.*)$`, "gm"))].map((it) => it[1]);
const [key] = field(readFileSync(VECTORS[0], "utf8"), "key");

for (const file of VECTORS) {
  test(`the vectors of ${file}`, async () => {
    const text = readFileSync(file, "utf8");
    const [questions, proofs, outcomes] = ["question", "proof", "outcome"].map((name) =>
      field(text, name),
    );
    assert.ok(proofs.length >= 7);
    for (const [place, sql] of questions.entries()) {
      const outcome = await verify(Buffer.from(proofs[place], "hex"), { key, sql }).then(
        ({ rows }) => rows.map((row) => `(${row.map((it) => it ?? "NULL").join(", ")})`).join(" "),
        (error) => error.message,
      );
      assert.equal(outcome, outcomes[place]);
    }
  });
}

const corpus = process.env.SWORN_CORPUS;
const skip = !corpus && "this needs the folder that `cargo test` filled, in SWORN_CORPUS";
test("the honest and the lying proofs of the engine's tests", { skip }, async (t) => {
  // Some of those are dated in the future.
  t.mock.method(Date, "now", () => 2 ** 52);
  const tally = { answers: 0, rejections: 0 };
  for (const name of readdirSync(corpus)) {
    let rest = readFileSync(join(corpus, name));
    const next = () => {
      const end = 4 + rest.readUInt32LE();
      const part = new Uint8Array(rest.subarray(4, end));
      rest = rest.subarray(end);
      return part;
    };
    while (rest.length > 0) {
      const [sql, proof, expected] = [text(next()), next(), text(next())];
      const outcome = await verify(proof, { key, sql }).then(
        lines,
        (error) => `error: ${error.message}`,
      );
      // A damaged size that has over 32 bits is rejected sooner here.
      const isSooner =
        outcome === `${REJECTED}: it has an invalid number` && expected.startsWith(REJECTED);
      assert.equal(isSooner ? expected : outcome, expected, `${name}: ${sql}`);
      tally.answers += !expected.startsWith("error: ");
      tally.rejections += expected.startsWith(REJECTED);
    }
  }
  t.diagnostic(JSON.stringify(tally));
  assert.ok(tally.answers > 1000 && tally.rejections > 1000);
});

function text(bytes) {
  return new TextDecoder().decode(bytes);
}

/** The rows as Rust prints them. */
function lines({ columns, rows }) {
  const double = (it) => {
    const isPlain =
      it === 0 || !Number.isFinite(it) || (Math.abs(it) >= 1e-5 && Math.abs(it) < 1e16);
    return Object.is(it, -0) ? "-0" : isPlain ? String(it) : it.toExponential().replace("+", "");
  };
  const cell = (it, place) =>
    it === null ? "NULL" : columns[place].kind === "double" ? double(it) : String(it);
  return rows.map((row) => row.map(cell).join("\t")).join("\n");
}
