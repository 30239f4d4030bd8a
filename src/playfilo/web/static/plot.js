// The size of the context at each step of the session. Steps are evenly spaced, so that a night's pause takes no room.

import { captionOf, readCaptions } from "./captions.js";
import { byId, el, oneAtATime, svg } from "./dom.js";
import { clock, compact, day, seconds, tokensAt } from "./words.js";

const PAD = { left: 52, right: 18, top: 14, bottom: 22 };
const TICK_SPACING = 150;
const ROOM_PER_ARC = 30;
const ROOM_PER_TICK = 5;

export function createPlot(onSelect) {
  const plot = byId("plot");
  const cursor = svg("g.cursor", {}, svg("line", { y1: PAD.top - 8 }), svg("circle", { r: 4 }));
  let tree, selected, scale, pointed;

  function draw() {
    scale = undefined;
    plot.replaceChildren();
    byId("reading").textContent = "Reading…";
    if (!tree?.complete || !plot.clientWidth) return;
    scale = scaleFor(tree.steps, plot.clientWidth, plot.clientHeight);
    plot.append(grid(tree.steps, scale), areas(tree.steps, scale), marks(tree, scale), cursor);
    point(selected);
  }

  function point(node) {
    if (!scale) return;
    pointed = node;
    describe();
    const step = scale.stepOf.get(node);
    cursor.classList.toggle("absent", step === undefined);
    if (step === undefined) return;
    cursor.setAttribute("transform", `translate(${scale.x(step + 0.5)})`);
    cursor.firstChild.setAttribute("y2", scale.y(0));
    cursor.lastChild.setAttribute("cy", scale.y(node.tokens));
  }

  const describe = oneAtATime(async () => {
    const node = pointed;
    await readCaptions([node]);
    const { speaker, preview } = captionOf(node);
    if (scale) byId("reading").replaceChildren(`${tokensAt(node)} tokens at ${speaker}: `, el("bdi", {}, preview));
  });

  const nodeAt = (event) => scale && tree.steps[scale.stepAt(event.clientX - plot.getBoundingClientRect().left)];
  plot.onpointermove = (event) => point(nodeAt(event));
  plot.onpointerleave = () => point(selected);
  plot.onclick = (event) => onSelect(nodeAt(event));
  new ResizeObserver(draw).observe(plot);

  return {
    show(newTree, node) {
      const isNew = newTree !== tree;
      [tree, selected] = [newTree, node];
      if (isNew) draw();
      else point(node);
    },
  };
}

function scaleFor(steps, width, height) {
  const peak = steps.reduce((most, node) => Math.max(most, node.tokens), 10);
  const magnitude = 10 ** Math.floor(Math.log10(peak));
  const top = [1, 1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8, 10].find((round) => round * magnitude >= peak) * magnitude;
  const span = width - PAD.left - PAD.right;
  const rounded = (value) => Math.round(value * 10) / 10;
  return {
    top,
    span,
    stepOf: new Map(steps.map((node, step) => [node, step])),
    x: (step) => rounded(PAD.left + (step / steps.length) * span),
    y: (tokens) => rounded(height - PAD.bottom - (tokens / top) * (height - PAD.top - PAD.bottom)),
    stepAt: (x) => Math.min(Math.max(Math.floor(((x - PAD.left) / span) * steps.length), 0), steps.length - 1),
  };
}

function grid(steps, { x, y, top, span }) {
  const levels = [0, top / 2, top].flatMap((tokens) => [
    svg("line", { x1: x(0), x2: x(steps.length), y1: y(tokens), y2: y(tokens) }),
    svg("text.level", { x: x(0) - 8, y: y(tokens) + 4 }, compact(tokens)),
  ]);
  const ticks = Math.min(Math.floor(span / TICK_SPACING), steps.length);
  const time = steps.at(-1).time - steps[0].time < 15 * 60_000 ? seconds : clock;
  let before;
  const times = Array.from({ length: ticks }, (_, tick) => {
    const step = Math.floor((tick * steps.length) / ticks);
    const [previous, now] = [before, (before = steps[step].time)];
    const isNewDay = previous === undefined || day(previous) !== day(now);
    if (!isNewDay && time(previous) === time(now)) return null;
    return svg("text", { x: x(step), y: y(0) + 16 }, isNewDay ? `${day(now)}, ${time(now)}` : time(now));
  });
  return svg("g.grid", {}, levels, times);
}

/** One shape for the steps on the way to the head, and one for those that were left behind. */
function areas(steps, { x, y }) {
  const shapes = [false, true].flatMap((onPath) => {
    let [area, edge] = ["", ""];
    steps.forEach((node, step) => {
      if (node.onPath !== onPath) return;
      const opens = steps[step - 1]?.onPath !== onPath;
      const stair = `V${y(node.tokens)}H${x(step + 1)}`;
      area += (opens ? `M${x(step)} ${y(0)}` : "") + stair + (steps[step + 1]?.onPath !== onPath ? `V${y(0)}z` : "");
      edge += (opens ? `M${x(step)} ${y(steps[step - 1]?.tokens ?? 0)}` : "") + stair;
    });
    const tone = onPath ? ".on-path" : "";
    return [svg(`path.area${tone}`, { d: area }), svg(`path.edge${tone}`, { d: edge })];
  });
  return svg("g", {}, shapes);
}

function marks(tree, { x, y, span, stepOf }) {
  const moves = tree.moves.filter((move) => stepOf.has(move.arrival));
  const compactions = tree.steps.filter((node) => node.kind === "compaction");
  const roomy = (moves.length + compactions.length) * ROOM_PER_ARC < span;
  const size = roomy ? 5 : 2.5;
  const moveMarks = moves.flatMap(({ kind, left, target, arrival }) => {
    const at = x(stepOf.get(arrival));
    const from = y((stepOf.has(left) ? left : arrival).tokens);
    const mark = svg(`circle.mark.${kind}`, { cx: at, cy: from, r: size * 0.8 });
    if (!roomy || !stepOf.has(left) || !stepOf.has(target)) return mark;
    const to = { x: x(stepOf.get(target) + 0.5), y: y(target.tokens) - 3 };
    const crest = Math.max(0, Math.min(from, to.y) - 18);
    const arc = `M${at} ${from}C${at} ${crest} ${to.x} ${crest} ${to.x} ${to.y - 6}`;
    return [svg(`path.arrow.${kind}`, { d: arc }), svg("path.arrowhead", { d: `M${to.x} ${to.y}l-4 -7h8z` }), mark];
  });
  const compactionMarks = compactions.map((node) => {
    const top = `M${x(stepOf.get(node))} ${y((node.parent ?? node).tokens) - size}`;
    return svg("path.mark.compaction", { d: `${top}l${size} ${size}l-${size} ${size}l-${size} -${size}z` });
  });
  const prompts = tree.steps.filter((node) => node.kind === "prompt");
  const tick = (node) => `M${x(stepOf.get(node) + 0.5)} ${y(0)}v-5`;
  const ticks = prompts.length * ROOM_PER_TICK < span ? prompts.map(tick) : [];
  return svg("g", {}, svg("path.prompts", { d: ticks.join("") }), moveMarks, compactionMarks);
}
