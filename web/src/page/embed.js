// `<sworn-answer server="…" key="…" sql="…">`: a live, verified answer on any page.

import { Client } from "../client.js";
import { settings } from "./link.js";
import { Panel } from "./panel.js";

const SECONDS = 10;

class SwornAnswer extends HTMLElement {
  static observedAttributes = [
    "sql",
    "show",
    "every",
    "server",
    "key",
    "witness",
    "quorum",
    "max-age",
  ];
  #life = new AbortController();

  connectedCallback() {
    this.#restart();
  }

  disconnectedCallback() {
    this.#life.abort();
  }

  attributeChangedCallback() {
    this.#restart();
  }

  /** Changes come several at a time, and only the last is acted on. */
  #restart() {
    this.#life.abort();
    const { signal } = (this.#life = new AbortController());
    queueMicrotask(() => {
      if (signal.aborted || !this.isConnected) return;
      const { servers, ...options } = settings((name) => this.getAttribute(name));
      const seconds = Math.max(1, Number(this.getAttribute("every")) || SECONDS);
      /** @type {Client | undefined} */
      let client;
      const panel = new Panel(this, { show: this.getAttribute("show"), signal });
      const connect = () => (client ??= new Client(servers, options));
      panel.keep(connect, this.getAttribute("sql") ?? "", { seconds, signal });
    });
  }
}

if (!customElements.get("sworn-answer")) customElements.define("sworn-answer", SwornAnswer);
