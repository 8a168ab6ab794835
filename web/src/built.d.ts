// What `web/bundle.js` fills in.

/** The module that `sworn-wasm` builds, as xz in base64. */
declare const SWORN_WASM: string;
/** The text of `worker.js`, bundled. */
declare const SWORN_WORKER: string;
/** The style sheet of an answer. */
declare const SWORN_STYLE: string;

/** Only Node has this. */
declare var process: { getBuiltinModule?: (name: string) => any } | undefined;
