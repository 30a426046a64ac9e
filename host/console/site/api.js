// The server's routes, and what they reply.

/**
 * @typedef {object} Overview
 * @property {string} name
 * @property {number} version
 * @property {number} rows
 * @property {number} bytes
 * @property {number | null} records
 * @property {string | null} firstTime
 * @property {string | null} lastTime
 * @property {string | null} committedAt
 * @property {number} recordsPerSecond
 * @property {"idle" | "running" | "warning" | "failing"} health
 * @property {string} state
 */

/**
 * @typedef {object} Source
 * @property {string} id
 * @property {string} type
 * @property {string | null} identity
 * @property {Record<string, string>} plugins
 * @property {string | null} owner
 * @property {string | null} committedAt
 * @property {{processed: number, processedWithError: number, thrownAway: number, unparseable: number}} counters
 * @property {[string, string][]} positions
 * @property {number} positionCount
 * @property {Record<string, string>} setAside
 * @property {number | null} spoolBytes
 * @property {number | null} txid
 * @property {Record<string, number | undefined> | null} live Its plugin's metrics, if its job runs in the server.
 */

/** @typedef {{name: string, description: string, option: string, isAdditive: boolean}} Measure */
/** @typedef {{name: string, role: string, type: string, hasLists: boolean}} Column */
/** @typedef {{version: number, time: string | null, operation: string, source: string | null, records: number | null, rows: number, summary: string}} Commit */

/**
 * @typedef {object} Table
 * @property {Overview} overview
 * @property {string} layout
 * @property {string} zone
 * @property {Column[]} columns
 * @property {string | null} records The name of the measure that counts them.
 * @property {Measure[]} measures
 * @property {Source[]} sources
 * @property {Commit[]} history
 */

/**
 * @typedef {object} RejectGroup
 * @property {{source: string | null, kind: string, count: number, partial: number, first: string, last: string}} summary
 * @property {{origin: string, position: number | null, reason: string, raw: string}[]} examples
 * @property {string} advice
 * @property {string} command
 */

/** @typedef {{groups: RejectGroup[], overTime: {granularity: string, times: string[], series: Record<string, number[]>} | null}} Rejects */
/** @typedef {string | number | null} Cell */

/**
 * @typedef {object} Answer
 * @property {string[]} columns
 * @property {number} keyCount How many of the first columns are the time and the split.
 * @property {Cell[][]} rows
 * @property {number} count Of all rows, of which only the first may have come.
 * @property {string | null} granularity
 * @property {string[] | null} times Every bucket from the first row's to the last one's, unless they are too many.
 * @property {string[]} notes
 * @property {string} native
 * @property {string} sql
 * @property {string} command
 */

/**
 * @param {string[]} path
 * @param {AbortSignal} signal
 * @param {string[]} [options] Those of `hydrant query`.
 */
async function request(path, signal, options) {
  // Relative, so that a proxy can serve the console under a path. An address may hold a password, which fetch refuses.
  const url = new URL(["api/tables", ...path.map(encodeURIComponent)].join("/"), location.origin + location.pathname);
  const reply = await fetch(
    url,
    options ? { signal, method: "POST", body: JSON.stringify(options) } : { signal },
  ).catch((/** @type {unknown} */ error) => {
    throw signal.aborted ? error : new Error("The server does not answer. Is hydrant still running?");
  });
  if (reply.ok) return reply;
  const isJson = reply.headers.get("content-type") === "application/json";
  throw new Error(isJson ? (await reply.json()).errorMessage : `${reply.status} ${await reply.text()}`);
}

/** @type {(signal: AbortSignal) => Promise<{folder: string, tables: Overview[]}>} */
export const getTables = async (signal) => (await request([], signal)).json();

/** @type {(name: string, signal: AbortSignal) => Promise<Table>} */
export const getTable = async (name, signal) => (await request([name], signal)).json();

/** @type {(name: string, signal: AbortSignal) => Promise<Rejects>} */
export const getRejects = async (name, signal) => (await request([name, "rejects"], signal)).json();

/** @type {(name: string, options: string[], signal: AbortSignal) => Promise<Answer>} */
export const getAnswer = async (name, options, signal) => (await request([name, "answer"], signal, options)).json();

/** @type {(name: string, options: string[], signal: AbortSignal) => Promise<Blob>} */
export const getCsv = async (name, options, signal) => (await request([name, "csv"], signal, options)).blob();
