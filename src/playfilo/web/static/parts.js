// The parts of a node as elements.

import { el } from "./dom.js";
import { codeElement } from "./highlight.js";
import { markdownElement } from "./markdown.js";
import { count } from "./words.js";

const DIFF_CLASSES = { "+": ".added", "-": ".removed", "@": ".hunk", "\\": ".hunk" };
const CHARACTERS_PER_LINE = 200;

const PARTS = {
  markdown: ({ text }) => (document.body.matches(".raw") ? el("pre.source", {}, text) : markdownElement(text)),
  code: ({ text, language }) => codeElement(text, language),
  text: ({ text }) => abridged(text, 24, (shown) => el("p.text", { dir: "auto" }, shown)),
  output: ({ text }) => abridged(text, 6, (shown) => el("pre", {}, shown)),
  diff: ({ text }) => abridged(text, 16, (shown) => el("pre.diff", {}, shown.split("\n").map(diffLine))),
  failure: ({ text }) => el("p.text.failure", {}, text),
  image: ({ url }) => el("img", { src: url, alt: "An image from the conversation" }),
  folded: foldedPart,
  call: foldedPart,
};

export const partElement = (part) => PARTS[part.type](part);

export function diffLine(content) {
  const ending = content.endsWith("␍") && el("kbd", {}, "CR"); // Many fonts lack that sign.
  return el(`span${DIFF_CLASSES[content[0]] ?? ""}`, {}, ending ? content.slice(0, -1) : content, ending, "\n");
}

function foldedPart({ type, title, hint, parts, open }) {
  const summary = el("summary", {}, el("b", {}, title), el("span", {}, hint));
  return el(`details.${type}`, { open: open ? "" : undefined }, summary, parts.map(partElement));
}

/** The first `limit` lines, and a button for the rest unless that would hide next to nothing. */
export function abridged(text, limit, render) {
  const whole = text.replace(/\n$/, "");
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
