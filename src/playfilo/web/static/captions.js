// Captions need the content of nodes, so they follow the outline a page at a time. A node's caption never changes.

import { ask } from "./source.js";

// Their ids must fit in one request line.
const CAPTIONS_AT_ONCE = 200;
const GONE = { speaker: "missing", adds: 0 };

export const captions = new Map();

/** Reads the next page, nearest to row `near` first. */
export async function readCaptions(rows, near) {
  const wanted = [];
  for (let distance = 0; distance < rows.length && wanted.length < CAPTIONS_AT_ONCE; distance += 1) {
    for (const row of [rows[near - distance], rows[near + distance + 1]]) {
      if (row && !captions.has(row.id)) wanted.push(row.id);
    }
  }
  const read = await ask("captions", { nodes: wanted.join() });
  for (const id of wanted) captions.set(id, GONE);
  for (const [id, caption] of Object.entries(read)) captions.set(id, caption);
}
