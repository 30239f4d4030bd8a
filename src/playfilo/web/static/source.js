// Where the data comes from: the server, or in an export the page itself. Both answer the same questions.

import { byId } from "./dom.js";
import { short } from "./words.js";

const EMBEDDED_HITS = 50;
const embedded = JSON.parse(byId("data").textContent);

export const isLive = embedded === null;
export const ask = isLive ? askServer : async (question, query) => EMBEDDED[question](query);

async function askServer(question, query = {}) {
  const response = await fetch(`${question}?${new URLSearchParams(query)}`).catch(() => {
    throw new Error("The server has stopped. Run `playfilo web` again, and open the address that it prints.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

const EMBEDDED = {
  sessions: () => [embedded.outline],
  outline: () => ({ ...embedded.outline, program: "playfilo" }),
  captions: () => embedded.captions,
  entries: () => embedded.entries,
  target: ({ node }) => (node in embedded.targets ? embedded.targets[node] : short(node)),
  changes: ({ node }) => embedded.changes[node] ?? { files: [] },
  search: ({ query }) => searchEmbedded(query.toLowerCase().split(/\s+/).filter(Boolean)),
  locate: ({ node }) => {
    throw new Error(`Node ${node} is not in this file.`);
  },
};

function searchEmbedded(words) {
  const hits = [];
  for (const row of embedded.outline.rows.toReversed()) {
    row.text ??= embedded.entries[row.id].parts.map(textOfPart).join(" ");
    const lower = row.text.toLowerCase();
    if (!words.every((word) => lower.includes(word))) continue;
    const start = Math.max(0, lower.indexOf(words[0]) - 40);
    const snippet = (start ? "…" : "") + row.text.slice(start, start + 160);
    const { speaker } = embedded.captions[row.id];
    if (hits.push({ node: row.id, time: row.time, speaker, snippet }) === EMBEDDED_HITS) break;
  }
  return hits;
}

function textOfPart(part) {
  if (part.parts) return [part.title, part.hint, ...part.parts.map(textOfPart)].join(" ");
  if (!part.html) return part.text ?? "";
  return Object.assign(document.createElement("template"), { innerHTML: part.html }).content.textContent;
}
