// The graph. Only the rows in sight are in the document, so its size does not matter.

import { captionOf, readCaptions } from "./captions.js";
import { betweenClicks, byId, choice, el, oneAtATime, svg } from "./dom.js";
import { layOut } from "./layout.js";
import { count, moment, short, tokensAt } from "./words.js";

const ROW = 28;
const LANE = 16;
const MARGIN = 18;
const WIDEST_GUTTER = 130;
const SPARE_ROWS = 15;
const SMALL_GRAPH = 40;
const LONGEST_TALLY = 200;

export function createGraph(onSelect) {
  const pane = byId("graph");
  const sheet = pane.appendChild(el("div.sheet"));
  const showLevel = choice(byId("levels"), (value) => {
    chosenLevel = value;
    opened.clear();
    arrange();
    reveal();
  });
  const opened = new Set();
  let tree, selected, layout, chosenLevel, defaultLevel;
  let named = [];

  function arrange() {
    const level = chosenLevel ?? defaultLevel;
    showLevel(level);
    layout = layOut(tree, level, selected, opened);
    sheet.style.height = `${layout.rows.length * ROW}px`;
    paint();
  }

  function paint() {
    if (!layout) return;
    const first = Math.max(0, Math.floor(pane.scrollTop / ROW) - SPARE_ROWS);
    const rows = layout.rows.slice(first, first + Math.ceil(pane.clientHeight / ROW) + 2 * SPARE_ROWS);
    const lane = Math.min(LANE, WIDEST_GUTTER / layout.lanes);
    const gutter = MARGIN + (layout.lanes - 1) * lane + 14;
    const slice = el("div.slice", {}, rows.map(rowElement), drawing(layout, rows, first, lane, gutter));
    slice.style.cssText = `top: ${first * ROW}px; --gutter: ${gutter}px; --row: ${ROW}px`;
    sheet.replaceChildren(slice);
    pane.setAttribute("aria-activedescendant", `row-${short(selected.id)}`);
    named = rows.flatMap(({ node, fold }) => node ?? namedIn(fold));
    addCaptions();
  }

  const addCaptions = oneAtATime(async () => {
    if (!(await readCaptions(named))) return;
    await betweenClicks();
    paint();
  });

  function rowElement({ node, fold }) {
    if (fold) return el("div.row.fold", { role: "option", onclick: () => unfold(fold) }, foldWords(fold));
    const { speaker, preview } = captionOf(node);
    const changes = node.changed === "others" ? "Someone else changed files before this" : "Files changed here";
    return el(
      `div.row.${node.kind}${node.onPath ? ".on-path" : ""}`,
      {
        id: `row-${short(node.id)}`,
        role: "option",
        "aria-selected": node === selected,
        title: `${short(node.id)} · ${moment(node.time)}`,
        onclick: () => onSelect(node),
      },
      el("span.speaker", {}, node.move?.kind === "rewind" ? node.move.name : speaker),
      el("span.preview", {}, preview),
      node.tags.map(({ kind, text }) => el(`span.tag.${kind}`, { title: text }, text)),
      node.changed && el(`span.tag.files.${node.changed}`, { title: changes }, "±"),
      el("span.size", {}, tokensAt(node)),
    );
  }

  function unfold(fold) {
    for (const node of fold) opened.add(node.id);
    arrange();
  }

  function reveal() {
    const top = layout.rowOf.get(selected).index * ROW;
    const [earliest, latest] = [top + 3 * ROW - pane.clientHeight, top - 2 * ROW];
    const wanted = Math.min(Math.max(pane.scrollTop, earliest), latest);
    pane.scrollTop = Math.abs(wanted - pane.scrollTop) > pane.clientHeight ? top - pane.clientHeight / 2 : wanted;
    paint();
  }

  pane.onscroll = paint;
  new ResizeObserver(() => layout && pane.clientHeight && reveal()).observe(pane);

  return {
    /** Unless the user `moved`, the graph scrolls only if the node selected before was in sight. */
    show(newTree, node, moved) {
      const offset = layout?.rowOf.get(selected).index * ROW - pane.scrollTop;
      const wasInSight = offset >= 0 && offset < pane.clientHeight;
      const isAnother = node.id !== selected?.id;
      if (newTree.id !== tree?.id) defaultLevel = newTree.nodes.length <= SMALL_GRAPH ? "all" : "prompts";
      [tree, selected] = [newTree, node];
      arrange();
      if (moved || (wasInSight && isAnother)) reveal();
    },
    /** The nearest node with a row of its own, above (-1) or below (1) the selected one. */
    neighbour(direction) {
      let index = layout.rowOf.get(selected).index + direction;
      while (layout.rows[index]?.fold) index += direction;
      return layout.rows[index]?.node;
    },
    unfoldBelow() {
      unfold(layout.rows[layout.rowOf.get(selected).index + 1]?.fold ?? []);
    },
  };
}

/** The nodes whose captions a fold's words need: its first prompt, or else its results. */
function namedIn(fold) {
  const prompt = fold.find((node) => node.kind === "prompt");
  return prompt ? [prompt] : fold.length > LONGEST_TALLY ? [] : fold.filter((node) => node.role === "result");
}

function foldWords(fold) {
  const prompts = fold.filter((node) => node.kind === "prompt");
  const tools = new Map();
  for (const { speaker } of namedIn(fold).map(captionOf)) {
    const name = /^(.*) (?:result|error)$/.exec(speaker)?.[1];
    if (name) tools.set(name, (tools.get(name) ?? 0) + 1);
  }
  const used = [...tools].sort((one, other) => other[1] - one[1]).map(([name, times]) => `${name} ×${times}`);
  const words = prompts[0] ? `${count(prompts.length, "prompt")}: ${captionOf(prompts[0]).preview}` : used.join(" · ");
  return [el("span.pill", {}, count(fold.length, "node")), el("span.preview", {}, words)];
}

function drawing(layout, rows, first, lane, width) {
  const x = (span) => MARGIN + span.lane * lane;
  // What lies far out of sight is drawn just out of sight, which keeps dashed lines cheap.
  const y = (index) => (Math.min(Math.max(index - first, -2), rows.length + 2) + 0.5) * ROW;
  const inSight = (span) => span.bottom >= first && span.top <= first + rows.length;
  const tone = (strand) => (strand.onPath ? ".on-path" : "");

  const strandPath = (strand) => {
    const [top, own] = [y(strand.top), x(strand)];
    const forked = strand.fork && x(strand.fork.strand);
    const bend = `M${forked} ${top}C${forked} ${top + ROW * 0.6} ${own} ${top + ROW * 0.3} ${own} ${top + ROW}`;
    return svg(`path.strand${tone(strand)}`, { d: `${strand.fork ? bend : `M${own} ${top}`}V${y(strand.bottom)}` });
  };
  const arrowPaths = (arrow) => {
    const [from, to, side, tip] = [y(arrow.from.index), y(arrow.to.index), x(arrow) + 2, x(arrow.to.strand) + 7];
    const turn = Math.sign(to - from) * 8;
    const out = `M${x(arrow.from.strand) + 5} ${from}H${side - 8}Q${side} ${from} ${side} ${from + turn}`;
    return [
      svg(`path.arrow.${arrow.kind}`, { d: `${out}V${to - turn}Q${side} ${to} ${side - 8} ${to}H${tip + 5}` }),
      svg("path.arrowhead", { d: `M${tip} ${to}l7 -4.5v9z` }),
    ];
  };
  const dot = ({ node, strand, index }) => {
    const [cx, cy] = [x(strand), y(index)];
    if (!node) return svg(`rect.dot.run${tone(strand)}`, { x: cx - 3.5, y: cy - 8, width: 7, height: 16, rx: 3.5 });
    const classes = `dot.${node.kind}${tone(strand)}`;
    if (node.kind === "compaction") return svg(`path.${classes}`, { d: `M${cx} ${cy - 6}l6 6l-6 6l-6 -6z` });
    return svg(`circle.${classes}`, { cx, cy, r: { prompt: 5, note: 5, reply: 3.5, internal: 1.5 }[node.kind] ?? 3 });
  };

  return svg(
    "svg",
    { width, height: rows.length * ROW, "aria-hidden": true },
    layout.strands.filter(inSight).reverse().map(strandPath),
    layout.arrows.filter(inSight).flatMap(arrowPaths),
    rows.map(dot),
  );
}
