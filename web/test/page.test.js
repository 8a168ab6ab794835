// Links and embeds, as a visitor meets them in Chromium and in Firefox.

import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, before, describe, test } from "node:test";

import { launch } from "puppeteer-core";

import { COUNT, DIST, Scene, eventually, flipped, frozen } from "./scene.js";

const BY_ITEM = "SELECT item, sum(total) FROM sales GROUP BY item";
const HOURLY = "SELECT date_trunc('hour', ts) AS hour, count(*) FROM sales GROUP BY 1";
const QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"];
const BROWSERS = {
  chromium: {
    browser: "chrome",
    args: [...QUIET, ...(process.getuid?.() === 0 ? ["--no-sandbox"] : [])],
  },
  "firefox-esr": { browser: "firefox" },
};

/** The state and the text of each answer on a page. */
function answers(page) {
  return page.$$eval(".answer, sworn-answer, #saved", (hosts) =>
    hosts.map(({ dataset, shadowRoot }) => ({
      state: dataset.state,
      text: shadowRoot?.textContent,
      hasChart: Boolean(shadowRoot?.querySelector("canvas")),
    })),
  );
}

function until(page, ...states) {
  return eventually(async () => {
    const found = await answers(page);
    assert.deepEqual(
      found.map(({ state }) => state),
      states,
      JSON.stringify(found),
    );
    return found;
  });
}

function says(page, selector, pattern) {
  return eventually(async () =>
    assert.match(await page.$eval(selector, (it) => it.textContent), pattern),
  );
}

/** A static host that has a copy of the page, and any other files. */
function host(scene, files = {}) {
  return scene.serve(({ url }, response) => {
    const name = url.slice(1) || "index.html";
    const type = name.endsWith(".js") ? "text/javascript" : "text/html";
    const body =
      files[name] ??
      (existsSync(join(DIST, "page", name)) && readFileSync(join(DIST, "page", name)));
    response.writeHead(body ? 200 : 404, { "content-type": type }).end(body || "");
  });
}

for (const [program, options] of Object.entries(BROWSERS)) {
  const executablePath = process.env.PATH.split(delimiter)
    .map((dir) => join(dir, program))
    .find(existsSync);

  describe(program, { skip: !executablePath && `${program} is not installed` }, () => {
    let browser;
    before(async () => (browser = await launch({ ...options, executablePath, timeout: 120_000 })));
    after(() => browser.close());

    async function visit(t, url) {
      const page = await browser.newPage();
      t.after(() => page.close());
      await page.setViewport({ width: 390, height: 800 });
      await page.goto(url);
      return page;
    }

    async function share(scene, server, sql, ...flags) {
      const printed = await scene.runBeside(
        "share",
        sql,
        "--server",
        server,
        "--key",
        scene.key,
        ...flags,
      );
      const [link, embed] = printed.split("\n\n");
      return { link, embed };
    }

    test("a link shows a dashboard on a phone, and a lie or a stale mirror shows no figure", async (t) => {
      const scene = new Scene(t);
      const publisher = await scene.publisher();
      const proxy = await scene.proxy(await scene.mirror(publisher));
      const sql = `-- All <i>sales</i>\n${COUNT};\n${BY_ITEM}; -- no heading\n${HOURLY};`;
      const { link } = await eventually(() => share(scene, proxy.url, sql, "--title", "Café & co"));
      assert.ok(link.startsWith(`${publisher}/share/#`));

      const page = await visit(t, link);
      const [count, items, hourly] = await until(page, "verified", "verified", "verified");
      assert.match(count.text, /^All <i>sales<\/i>.*1,000.*Verified as of.*SELECT count/s);
      assert.match(items.text, /<b>jam<\/b>/);
      assert.ok(hourly.hasChart && !hourly.text.includes("no heading"));
      await says(page, "h1", /^Café & co$/);
      await says(page, "#signer", new RegExp(`^Signed by ${new URL(publisher).host}$`));
      await says(page, "#meaning", new RegExp(`comes from ${new URL(publisher).host}`));
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));

      proxy.change = flipped;
      await page.reload();
      for (const { text } of await until(page, "rejected", "rejected", "rejected")) {
        assert.match(text, /failed their check/);
        assert.doesNotMatch(text, /1,000|jam|Verified/);
      }

      proxy.change = frozen();
      const strict = await visit(t, (await share(scene, proxy.url, COUNT, "--max-age", "4s")).link);
      assert.doesNotMatch((await until(strict, "stale"))[0].text, /1,000|Verified/);
    });

    test("a later visit refuses what is older than the last one saw", async (t) => {
      const scene = new Scene(t);
      const token = scene.sql("CREATE USER till; GRANT INSERT ON sales TO till");
      const proxy = await scene.proxy(await scene.publisher());
      const replay = (proxy.change = frozen());
      const { link } = await share(scene, proxy.url, COUNT, "--max-age", "1h");
      scene.ingest("2026-03-02T00:00:00Z,tea,1.00\n", "--server", proxy.upstream, "--token", token);

      proxy.change = (proof) => proof;
      assert.match((await until(await visit(t, link), "verified"))[0].text, /1,001/);
      proxy.change = replay;
      assert.match((await until(await visit(t, link), "stale"))[0].text, /before a checkpoint/);
    });

    test("a private link works through a mirror that never sees its token, until it is revoked", async (t) => {
      const scene = new Scene(t);
      const proxy = await scene.proxy();
      const [own, admin] = scene
        .sql(
          `REVOKE SELECT ON sales FROM PUBLIC; CREATE USER cdn WITH (mirror = '${proxy.url}');
           CREATE USER admin SUPERUSER; GRANT SELECT ON sales TO cdn`,
        )
        .split("\n");
      const publisher = await scene.publisher();
      proxy.upstream = await scene.mirror(publisher, { SWORN_MIRROR_TOKEN: own });
      const flags = ["--token", admin, "--page", await host(scene)];
      const { link } = await eventually(() => share(scene, proxy.url, COUNT, ...flags));

      const page = await visit(t, link);
      await until(page, "verified");
      for (const token of [admin, new URLSearchParams(new URL(link).hash).get("token")]) {
        assert.ok(!proxy.requests.join().includes(token.split("_")[1]));
      }
      const run = (sql) => scene.run("sql", "--server", publisher, "--token", admin, sql);
      run(`DROP USER ${/link_\w+/.exec(run("SHOW POLICY"))[0]}`);
      await page.reload();
      assert.match((await until(page, "refused"))[0].text, /private/);
    });

    test("the console asks before it shares a private stream, and revokes the link", async (t) => {
      const scene = new Scene(t);
      const admin = scene.sql("REVOKE SELECT ON sales FROM PUBLIC; CREATE USER admin SUPERUSER");
      const page = await visit(t, `${await scene.publisher()}/console/#/query`);
      const press = (label) => page.locator(`button::-p-text(${label})`).click();
      await page.locator("[type=password]").fill(admin);
      await page.keyboard.press("Enter");
      await page.locator("textarea").fill(COUNT);
      await press("Share…");
      await says(page, "dialog", /can read all of sales/);
      assert.doesNotMatch(scene.sql("SHOW POLICY"), /link_/);
      await press("Make the link");
      await says(page, "dialog", /Revoke it/);

      const opened = await visit(t, await page.$eval("dialog code", (it) => it.textContent));
      await until(opened, "verified");
      await page.bringToFront();
      await press("Revoke it");
      await says(page, "dialog", /is revoked/);
      await opened.reload();
      await until(opened, "refused");
    });

    test("a publisher's page does not vouch for another's key", async (t) => {
      const [scene, other] = [new Scene(t), new Scene(t)];
      const publisher = await scene.publisher();
      const impostor = await other.publisher("--url", publisher);
      const proxy = await other.proxy(impostor);
      const { link } = await share(other, proxy.url, COUNT);
      assert.ok(link.startsWith(publisher));

      const page = await visit(t, link);
      await says(
        page,
        "#signer",
        new RegExp(`Signed by ${new URL(impostor).host}.*not signed by ${new URL(publisher).host}`),
      );
      await page.goto(link.replace(/sql=[^&]*/, "sql=SELECT+1000000"));
      await until(page, "invalid");
      await page.goto(link.slice(0, -10));
      await until(page, "invalid");
    });

    test("a copy in a file checks a saved proof with no server", async (t) => {
      const scene = new Scene(t);
      const path = join(scene.dir, "answer.proof");
      scene.run("query", COUNT, "--data", "pub", "--proof", path);
      const page = await visit(t, `file://${join(DIST, "page/index.html")}`);
      await says(page, "#meaning", /a file on this device/);
      await page.type("[name=key]", scene.key);

      await page.evaluate(
        (bytes) => {
          const dataTransfer = new DataTransfer();
          dataTransfer.items.add(new File([new Uint8Array(bytes)], "answer.proof"));
          dispatchEvent(Object.assign(new Event("drop"), { dataTransfer }));
        },
        [...readFileSync(path)],
      );
      assert.match((await until(page, "verified"))[0].text, /1,000/);

      writeFileSync(path, flipped(readFileSync(path)));
      await (await page.$("[type=file]")).uploadFile(path);
      assert.doesNotMatch((await until(page, "rejected"))[0].text, /1,000/);
    });

    test("an embed on another origin follows new rows, and drops its figure at a lie", async (t) => {
      const scene = new Scene(t);
      const token = scene.sql("CREATE USER till; GRANT INSERT ON sales TO till");
      const publisher = await scene.publisher();
      const proxy = await scene.proxy(await scene.mirror(publisher));
      const sql = `SELECT count(*) AS "a<""b" FROM sales WHERE item <> '&amp;'; ${HOURLY}`;
      const { embed } = await eventually(() => share(scene, proxy.url, sql));
      const site = await host(scene, {
        "blog.html": `<!doctype html>${embed.replaceAll(" sql=", ' every="1" sql=')}`,
      });

      const page = await visit(t, `${site}/blog.html`);
      const [count, hourly] = await until(page, "verified", "verified");
      assert.match(count.text, /a<"b1,000.*'&amp;'/s);
      assert.ok(hourly.hasChart);
      scene.ingest("2026-03-02T00:00:00Z,tea,1.00\n", "--server", publisher, "--token", token);
      await eventually(async () => assert.match((await answers(page))[0].text, /1,001/));

      proxy.change = flipped;
      assert.doesNotMatch((await until(page, "rejected", "rejected"))[0].text, /1,001/);
      proxy.change = (proof) => proof;
      await until(page, "verified", "verified");
    });

    test("a figure goes when it is too old, even if the mirror never answers again", async (t) => {
      const scene = new Scene(t);
      const proxy = await scene.proxy(await scene.publisher());
      const { embed } = await eventually(() => share(scene, proxy.url, COUNT));
      const brief = embed.replace(/max-age="\d+"/, 'max-age="6"');
      const site = await host(scene, { "blog.html": `<!doctype html>${brief}` });
      const page = await visit(t, `${site}/blog.html`);
      await until(page, "verified");
      proxy.change = () => new Promise(() => {});
      assert.doesNotMatch((await until(page, "stale"))[0].text, /1,000/);
    });
  });
}
