// Colours for code. One rough grammar serves all languages; it can miscolour a word, but never changes one.

import { el } from "./dom.js";

const LONGEST_HIGHLIGHTED = 20_000;
const HASH_COMMENTS = new Set("py pyi python sh bash shell zsh rb ruby yaml yml toml r pl perl ex exs nix".split(" "));
const SLASH_COMMENTS = new Set(
  "c h cc cpp hpp cs dart go java js jsx mjs javascript json jsonc kt php rs rust scala swift ts tsx typescript zig"
    .split(" "),
);
const KEYWORDS =
  "as async await break case catch class const continue def defer do done elif else enum esac except export extends " +
  "false False fi finally fn for from func function if impl import in interface is lambda let match mut new nil None " +
  "not null or and package pass private pub public raise return static struct switch then throw trait true True try " +
  "type use var void while with yield";
const STRING = String.raw`"""[^]*?"""|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'`;
const TOKEN_CLASSES = ["comment", "string", "keyword", "number"];

const grammarWith = (comment) =>
  new RegExp(String.raw`(${comment})|(${STRING})|\b(${KEYWORDS.replaceAll(" ", "|")})\b|\b(\d[\w.]*)`, "g");
const [HASH_GRAMMAR, SLASH_GRAMMAR] = [String.raw`(?<!\S)#.*`, String.raw`//.*|/\*[^]*?\*/`].map(grammarWith);

/** `language` is a name or a file's extension. */
export function codeElement(code, language = "") {
  const name = language.toLowerCase();
  const grammar = HASH_COMMENTS.has(name) ? HASH_GRAMMAR : SLASH_COMMENTS.has(name) && SLASH_GRAMMAR;
  if (!grammar || code.length > LONGEST_HIGHLIGHTED) return el("pre", {}, code);
  const pieces = code.split(grammar).map((piece, index) => {
    const kind = TOKEN_CLASSES[(index % (TOKEN_CLASSES.length + 1)) - 1];
    return piece && kind ? el(`span.t-${kind}`, {}, piece) : piece;
  });
  return el("pre", {}, pieces);
}
