// What needs the content of nodes follows the outline: the measures of all, and the captions of those in sight.
// Neither ever changes.

import { ask } from "./source.js";

// Their ids must fit in one request line.
const NODES_AT_ONCE = 200;

export const captions = new Map();
export const measures = new Map();

export const captionOf = (node) => captions.get(node.id) ?? { speaker: "", preview: "" };

/** Resolves to whether there was anything to read. */
export const readCaptions = (nodes) => readInto(captions, "captions", nodes, { speaker: "missing", preview: "" });
export const readMeasures = (nodes) => readInto(measures, "measures", nodes, { adds: 0 });

async function readInto(known, question, nodes, gone) {
  const wanted = nodes.map((node) => node.id).filter((id) => !known.has(id));
  for (let start = 0; start < wanted.length; start += NODES_AT_ONCE) {
    const ids = wanted.slice(start, start + NODES_AT_ONCE);
    const read = await ask(question, { nodes: ids.join() });
    for (const id of ids) known.set(id, read[id] ?? gone);
  }
  return wanted.length > 0;
}
