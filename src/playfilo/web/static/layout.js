// Where everything stands in the graph: rows from top to bottom in the order of time, and lanes from left to right.

import { heir } from "./tree.js";

const SHORTEST_FOLD = 3;

/**
 * A row is `{node}` or `{fold}`, a straight run of nodes. A strand is a branch, from its fork to its last row.
 * `opened` holds the ids of nodes that the user has unfolded.
 */
export function layOut(tree, level, selected, opened) {
  // A run that was unfolded stays so as it grows.
  for (const node of tree.nodes) if (opened.has(node.parent?.id) && !isLandmark(node, level)) opened.add(node.id);
  const pinned = new Set([selected, ...tree.moves.flatMap((move) => [move.left, move.target, move.arrival])]);
  const rows = foldRuns(tree.nodes, (node) => pinned.has(node) || opened.has(node.id) || isLandmark(node, level));
  const rowOf = new Map();
  const strands = [];
  rows.forEach((row, index) => {
    const first = row.node ?? row.fold[0];
    const above = rowOf.get(first.parent);
    const goesOn = above && heir(first.parent) === first && first.onPath === first.parent.onPath;
    if (!goesOn) strands.push({ fork: above, top: above?.index ?? index, onPath: first.onPath });
    Object.assign(row, { index, strand: goesOn ? above.strand : strands.at(-1) });
    row.strand.bottom = index;
    rowOf.set(row.node ?? row.fold.at(-1), row);
  });
  const arrows = tree.moves
    .map((move) => ({ kind: move.kind, from: rowOf.get(move.left), to: rowOf.get(move.target ?? move.arrival) }))
    .filter(({ from, to }) => from && from !== to);
  for (const arrow of arrows) {
    arrow.top = Math.min(arrow.from.index, arrow.to.index);
    arrow.bottom = Math.max(arrow.from.index, arrow.to.index);
  }
  return { rows, rowOf, strands, arrows, lanes: assignLanes(strands, arrows) };
}

function isLandmark(node, level) {
  if (level === "all" || node.children.length !== 1 || node.tags.length) return true;
  if (node.kind === "note" || node.kind === "compaction" || node.task) return true;
  if (node.kind === "prompt") return level === "prompts" || !node.parent || node.parent.children.length > 1;
  return level === "prompts" && Boolean(node.changed);
}

function foldRuns(nodes, standsAlone) {
  const runOf = new Map();
  for (const node of nodes) {
    if (standsAlone(node)) continue;
    const run = runOf.get(node.parent) ?? [];
    run.push(node);
    runOf.set(node, run);
  }
  return nodes.flatMap((node) => {
    const run = runOf.get(node);
    if (!run || run.length < SHORTEST_FOLD) return { node };
    return run[0] === node ? { fold: run } : [];
  });
}

/** The head's path keeps lane 0. Arrows run to the right of the strands that they pass. Returns the lanes used. */
function assignLanes(strands, arrows) {
  const taken = [[]];
  const take = (span, first) => {
    let lane = first;
    while (taken[lane]?.some((other) => other.top <= span.bottom && span.top <= other.bottom)) lane += 1;
    (taken[lane] ??= []).push(span);
    span.lane = lane;
  };
  for (const strand of strands) take(strand, strand.onPath ? 0 : (strand.fork?.strand.lane ?? 0) + 1);
  for (const arrow of arrows) take(arrow, Math.max(arrow.from.strand.lane, arrow.to.strand.lane) + 1);
  return taken.length;
}
