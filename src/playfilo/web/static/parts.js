// The parts of a node as elements. `html` comes only from web/markup.py, which has escaped all stored text.

import { el } from "./dom.js";
import { count } from "./words.js";

const DIFF_CLASSES = { "+": ".added", "-": ".removed", "@": ".hunk", "\\": ".hunk" };
const CHARACTERS_PER_LINE = 200;

const PARTS = {
  markdown: ({ html }) => Object.assign(el("div.markdown"), { innerHTML: html }),
  code: ({ html }) => Object.assign(el("pre"), { innerHTML: html }),
  text: ({ text }) => abridged(text, 24, (shown) => el("p.text", {}, shown)),
  output: ({ text }) => abridged(text, 6, (shown) => el("pre", {}, shown)),
  diff: ({ text }) => diffElement(text, 16),
  failure: ({ text }) => el("p.text.failure", {}, text),
  image: ({ url }) => el("img", { src: url, alt: "An image from the conversation" }),
  folded: foldedPart,
  call: foldedPart,
};

export const partElement = (part) => PARTS[part.type](part);

export function diffElement(text, lines) {
  const line = (content) => el(`span${DIFF_CLASSES[content[0]] ?? ""}`, {}, `${content}\n`);
  return abridged(text, lines, (shown) => el("pre.diff", {}, shown.split("\n").map(line)));
}

function foldedPart({ type, title, hint, parts, open }) {
  const summary = el("summary", {}, el("b", {}, title), el("span", {}, hint));
  return el(`details.${type}`, { open: open ? "" : undefined }, summary, parts.map(partElement));
}

/** The first `limit` lines, and a button for the rest unless that would hide next to nothing. */
function abridged(text, limit, render) {
  const whole = text.replace(/^\n+/, "").trimEnd();
  const lines = whole.split("\n");
  const start = lines.slice(0, limit).join("\n").slice(0, limit * CHARACTERS_PER_LINE);
  if (lines.length <= limit + 2 && whole.length <= (limit + 2) * CHARACTERS_PER_LINE) return render(whole);
  const more = lines.length > limit ? `Show all ${count(lines.length, "line")}` : "Show all";
  const button = el("button.more", { "aria-expanded": false }, more);
  const box = el("div.abridged", {}, render(start), button);
  button.onclick = () => {
    const expand = button.textContent === more;
    box.firstChild.replaceWith(render(expand ? whole : start));
    button.textContent = expand ? "Show less" : more;
    button.setAttribute("aria-expanded", expand);
  };
  return box;
}
