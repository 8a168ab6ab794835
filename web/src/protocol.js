// What the page and the verifier in its worker say to each other. `sworn-wasm` has the same.

/**
 * @typedef {object} Trust
 * @property {string} key
 * @property {string[]} witnesses
 * @property {number} [quorum]
 * @property {number} [maxAge]
 */

/**
 * @typedef {object} Known What a reader knows when a proof arrives. Bytes are in base64.
 * @property {number} now
 * @property {string[]} seen
 * @property {string[]} extensions
 */

/**
 * @typedef {object} Column
 * @property {string} name Names can repeat.
 * @property {string} type As SQL writes it.
 * @property {"boolean" | "integer" | "decimal" | "double" | "time" | "text"} kind
 */

/**
 * @typedef {object} Stream What the publisher signed of a stream that an answer read.
 * @property {string} name
 * @property {number} rows How many it holds.
 * @property {number} erased How many were erased or withdrawn.
 * @property {number} expired
 * @property {string | null} purpose Present if it is a view of another.
 * @property {string | null} lastArrival
 * @property {boolean} isAsCounted Whether it holds just what an application's edges counted.
 */

/**
 * @typedef {object} Verdict
 * @property {string} question The SQL that was answered.
 * @property {string} signer A short form of the key, by which a person can tell keys apart.
 * @property {string} asOf When the publisher last vouched that there were no newer rows, in RFC 3339.
 * @property {number} samplingRate It is 1 without sampling.
 * @property {boolean} isEstimate Whether counts, sums and averages are estimates from a sample.
 * @property {boolean} isIncomplete Whether a view of statistics signs that some figures are out of date.
 * @property {boolean} isPartial Whether the window reaches past the rows that a stream has.
 * @property {Stream[]} streams
 * @property {string[]} warnings These may quote servers, and are not verified.
 */

/**
 * @typedef {(string | null)[][]} Texts
 * @typedef {Record<string, string[]>} Heads What to remember of each stream.
 * @typedef {{ columns: Column[], rows: Texts, verdict: Verdict }} Rows
 */

/**
 * @typedef {object} Change
 * @property {"insert" | "correct" | "reset"} kind
 * @property {[string, string]} window Its first time or row number, and the one after its last.
 * @property {boolean} isNew Whether the window has just closed.
 * @property {boolean} isWhole Whether the rows replace any that were given for the window.
 * @property {boolean} followsGap Whether windows were passed over whose rows may have expired unseen.
 */

/**
 * @typedef {object} Step
 * @property {(Change & Rows & { deleted: Texts })[]} updates
 * @property {string[]} warnings
 * @property {boolean} isIdle
 * @property {string} asOf
 * @property {Heads} heads
 * @property {string} request
 */

/**
 * @typedef {object} Calls Each request's fields, and its reply.
 * @property {[{ trust: Trust, sql: string }, string[]]} streams
 * @property {[{ trust: Trust, sql?: string, known: Known }, Rows & { heads: Heads }]} verify
 * @property {[{ trust: Trust, token?: string, now: number }, string[]]} addresses
 * @property {[{ watch: number, trust: Trust, sql: string, fromStart: boolean }, { streams: string[], request: string }]} open
 * @property {[{ watch: number, known: Known }, Step]} step
 * @property {[{ watch: number }, null]} close
 */

/**
 * @typedef {object} Failure
 * @property {"failed" | "invalid" | "rejected" | "stale" | "refused"} kind
 * @property {string} message
 * @property {boolean} [isPassing]
 * @property {string | null} [evidence]
 * @property {[string, string, string][]} [gaps]
 */

export {};
