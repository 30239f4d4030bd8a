// Where the data comes from: the server, or in an export the page itself. Both answer the same questions.

const EMBEDDED_HITS = 50;
const records = document.querySelectorAll("script[data-kind]");
const embedded = { rows: [], unanswered: [], outline: {}, captions: {}, measures: {}, entries: {}, changes: {} };
for (const record of records) {
  const [whole, piece] = [embedded[record.dataset.kind], JSON.parse(record.textContent)];
  if (Array.isArray(whole)) for (const item of piece) whole.push(item);
  else Object.assign(whole, piece);
  record.remove();
}

export const isLive = !records.length;
export const ask = isLive ? askServer : async (question, query) => EMBEDDED[question](query);

/** In an export, the nodes where a tool call is still unanswered. */
export const unanswered = new Set(embedded.unanswered);

async function askServer(question, query = {}) {
  const response = await fetch(`${question}?${new URLSearchParams(query)}`).catch(() => {
    throw new Error("The server has stopped. Run `playfilo web` again, and open the address that it prints.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

const EMBEDDED = {
  sessions: () => [embedded.outline],
  outline: () => ({ ...embedded.outline, rows: embedded.rows, program: "playfilo" }),
  captions: () => embedded.captions,
  measures: () => embedded.measures,
  entries: () => embedded.entries,
  changes: ({ of, node }) => embedded.changes[of === "session" ? of : `${of}:${node}`] ?? { sections: [] },
  search: ({ query }) => searchEmbedded(query.toLowerCase().split(/\s+/).filter(Boolean)),
  locate: ({ node }) => {
    throw new Error(`Node ${node} is not in this file, or several begin so.`);
  },
};

function searchEmbedded(words) {
  const hits = [];
  for (const [node, , time] of embedded.rows.toReversed()) {
    const text = embedded.entries[node]?.parts.map(textOfPart).join(" ") ?? "";
    const lower = text.toLowerCase();
    if (!words.every((word) => lower.includes(word))) continue;
    const start = Math.max(0, lower.indexOf(words[0]) - 40);
    const snippet = (start ? "…" : "") + text.slice(start, start + 160);
    if (hits.push({ node, time, speaker: embedded.captions[node].speaker, snippet }) === EMBEDDED_HITS) break;
  }
  return hits;
}

const textOfPart = (part) => (part.parts ? [part.title, ...part.parts.map(textOfPart)].join(" ") : (part.text ?? ""));
