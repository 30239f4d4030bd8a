// What needs the content of nodes follows the outline: the measures of all, and the captions of those in sight.
// Neither ever changes.

import { ask } from "./source.js";

// As in web/answers.py. Their ids must fit in one request line.
const NODES_AT_ONCE = 500;
// So that the server need not wait while the page draws.
const REQUESTS_AT_ONCE = 3;

export const captions = new Map();
export const measures = new Map();

export const captionOf = (node) => captions.get(node.id) ?? { speaker: "", preview: "" };

/** Resolves to whether there was anything to read. */
export const readCaptions = (nodes) => readInto(captions, "captions", nodes, { speaker: "missing", preview: "" });
export const readMeasures = (nodes) => readInto(measures, "measures", nodes, { adds: 0 });

async function readInto(known, question, nodes, gone) {
  const wanted = nodes.map((node) => node.id).filter((id) => !known.has(id));
  let asked = 0;
  async function readOn() {
    while (asked < wanted.length) {
      const ids = wanted.slice(asked, (asked += NODES_AT_ONCE));
      const read = await ask(question, { nodes: ids.join() });
      for (const id of ids) known.set(id, read[id] ?? gone);
    }
  }
  await Promise.all(Array.from({ length: REQUESTS_AT_ONCE }, readOn));
  return wanted.length > 0;
}
