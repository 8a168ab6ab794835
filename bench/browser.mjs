// node browser.mjs PACKAGE URL KEY ROUNDS SQL… prints each query's median seconds, and its rows.

const [path, url, key, rounds, ...queries] = process.argv.slice(2);
const client = (await import(path)).connect(url, { key });
for (const sql of queries) {
  const times = [];
  let answer;
  while (times.length < Number(rounds)) {
    const start = performance.now();
    answer = await client.query(sql);
    times.push((performance.now() - start) / 1000);
  }
  console.log(times.sort((a, b) => a - b)[times.length >> 1], answer.rows.length);
}
