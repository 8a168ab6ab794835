// Tells the edge that served it of a page's views. It stores nothing on the device.
//
// Edges serve script.min.js, which `.ci/console/check --write` makes from this. The fields of a
// beacon are in sworn-cookie's site/beacon.rs.
(() => {
  if (window.sworn || self !== top) return;
  const page = document;
  const here = location;
  const tag = page.currentScript;
  const tabs = window.navigation;
  const load = performance.getEntriesByType("navigation")[0] || {};
  const now = () => performance.now();
  const on = addEventListener;
  const routeOf = (url) => url.pathname + (/^#\/[^?]*/.exec(url.hash) || "");
  const siteOf = (url) => url.host.replace(/^www\./, "");
  const isOwn = (url) => siteOf(url) === siteOf(here);
  const waiting = [];
  /** The view's fields, its route, and whether a visit that began with it may yet bounce. */
  let view, route, mayBounce;
  /** When the page came into sight, and the milliseconds in sight that are not told yet. */
  let since,
    untold = 0;
  let isBusy;

  const post = ([fields, then]) =>
    fetch(new URL("beacon", tag.src), {
      method: "POST",
      body: new URLSearchParams(fields),
      credentials: "include",
      keepalive: true,
    })
      .then((reply) => reply.text())
      .then(then)
      .catch(() => {});
  // One at a time, since each may move a funnel on in the cookie that the next one carries.
  const pump = () => {
    if (!isBusy && waiting[0]) isBusy = post(waiting.shift()).then(() => pump((isBusy = 0)));
  };
  const send = (k, more, then, about = view) => {
    waiting.push([{ ...about, k, ...more }, then]);
    pump();
  };
  const engage = () => {
    if (mayBounce) send("engage");
    mayBounce = 0;
  };
  const clock = (isInSight) => {
    if (since) untold += now() - since;
    since = isInSight && now();
    const n = Math.round(untold / 1000);
    untold -= n * 1000;
    if (n > 0) send("time", { n });
    // A page that is out of sight may never run again.
    while (!isInSight && waiting[0]) post(waiting.shift());
  };
  const show = (r, a, more, then) => {
    clock(!page.hidden);
    route = routeOf(here);
    view = { u: here.href, r, a, z: Intl.DateTimeFormat().resolvedOptions().timeZone };
    send("view", more, then);
  };
  const move = (a) => {
    if (!view || route === routeOf(here)) return;
    engage();
    show(view.u, a);
  };

  const start = () => {
    // A site may hide its own pages' addresses from each other.
    const r = page.referrer || (tabs?.canGoBack ? here.origin : "");
    // A reload, or Back or Forward.
    const a = +/^[rb]/.test(load.type);
    const stamp = load.serverTiming?.find((own) => own.name === "sworn")?.description;
    const m = +(load.responseStatus > 399 || "missing" in tag.dataset);
    const s = stamp ? 2 : +(!isSecureContext && load.transferSize > 0);
    // A stamp from before this navigation is that of a copy, which no proxy has counted. It stays
    // on the device, or it would tie this beacon to the page's request.
    show(r, a, { s, m }, (time) => stamp < time - now() && send("cached", { m }, 0, first));
    const first = view;
    mayBounce = !m && !(r && isOwn(new URL(r))) && (!a || (tabs && !tabs.canGoForward));
    if (m) view = since = 0;
  };
  const follow = (click) => {
    const link = click.target.closest?.("a");
    if (!view || click.defaultPrevented || click.button > 1 || !/^http/.test(link?.href)) return;
    const n = link.origin + link.pathname;
    // A replaceState, such as a router's redirect, may have renamed this view.
    route = routeOf(here);
    if (link.matches("[download]")) send("download", { n });
    // The edge has the list of the endings of files.
    else if (!isOwn(link) || /\.(?!htm|php)\w{2,4}$/.test(n)) send("link", { n });
    else if (routeOf(link) !== route) engage();
  };

  const pushState = history.pushState;
  history.pushState = (...state) => {
    route = routeOf(here);
    pushState.apply(history, state);
    move(0);
  };
  on("popstate", () => move(1));
  on("pageshow", (event) => event.persisted && view && show(view.r, 1));
  on("visibilitychange", () => clock(view && !page.hidden));
  on("click", follow);
  on("auxclick", follow);
  // Forms and scripts lead on too, by a push or a replace, with no click on a link.
  on("pageswap", (event) => /^(pu|rep)/.test(event.activation?.navigationType) && engage());

  window.sworn = (n, properties) => {
    const fields = { n };
    for (const name in properties) fields["p." + name] = properties[name];
    if (view) send("event", fields);
  };
  window.sworn.consent = (isGiven) => send("consent", { n: +!!isGiven, u: here.href });
  if (page.prerendering) on("prerenderingchange", start, true);
  else start();
})();
