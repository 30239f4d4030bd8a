// Markdown within a line. Underscores, backslashes, entities and tags are not markup here: in what an agent writes,
// they are `__init__.py`, `C:\tmp\*` or code, and must reach the reader as they are.

import { el } from "./dom.js";

const LONGEST_MARKED_LINE = 5000;
// A relative link would lead into our own server, or among the files beside an export.
const ADDRESS = String.raw`(?:https?://|mailto:)(?:[^\s()<>]|\([^\s()<>]*\))+`;
// Stress never spans its own mark, so `f(*args, **kwargs)` and `char *a, *b` keep their stars.
const stressed = (name, stars) =>
  String.raw`(?<![^\s("'\[—]|\w[(\[])${stars}(?<${name}>[^\s*./](?:(?:(?!${stars}).)*?[^\s*\\/])??)${stars}` +
  String.raw`(?![^\s)"'\],.:;!?—]|\.\w)`;
const INLINE = new RegExp(
  [
    "(?<![`\\\\])(?<ticks>`+)(?<code>[^`](?:.*?[^`])??)\\k<ticks>(?!`)",
    String.raw`(?<image>!?)\[(?<label>[^\[\]]+)\]\((?<address>${ADDRESS})\)`,
    stressed("strong", String.raw`\*\*`),
    stressed("em", String.raw`\*`),
  ].join("|"),
  "g",
);

export function inlineElements(line) {
  if (line.length > LONGEST_MARKED_LINE) return [line];
  const pieces = [];
  let end = 0;
  for (const match of line.matchAll(INLINE)) {
    pieces.push(line.slice(end, match.index), markedElement(match.groups));
    end = match.index + match[0].length;
  }
  return [...pieces, line.slice(end)];
}

function markedElement({ code, label, address, strong, em }) {
  if (code) return el("code", {}, code);
  if (!address) return el(strong ? "strong" : "em", {}, inlineElements(strong ?? em));
  return el("a", { href: address, title: address, target: "_blank", rel: "noopener noreferrer" }, inlineElements(label));
}
