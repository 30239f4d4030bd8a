// A session's outline, with its rows linked into a tree.

import { captions } from "./captions.js";

/** A node's `tokens` are NaN while a caption that they depend on is yet to come. */
export function growTree(outline) {
  const nodes = [];
  for (const row of outline.rows) {
    const [parent, caption] = [nodes[row.parent], captions.get(row.id)];
    const tokens = caption?.counted ?? caption?.estimated ?? (parent?.tokens ?? 0) + caption?.adds;
    const { id, time, kind, speaker = "", preview = "", counted, cost } = { ...row, ...caption };
    const links = { parent, children: [], tags: [], onPath: false };
    const node = { id, time, kind, speaker, preview, counted, cost, tokens, ...links };
    parent?.children.push(node);
    nodes.push(node);
  }
  const head = nodes[outline.head] ?? nodes.at(-1);
  for (let node = head; node; node = node.parent) node.onPath = true;
  head?.tags.push({ kind: "head", text: "HEAD" });
  for (const [number, text] of outline.labels) nodes[number].tags.push({ kind: "label", text });
  for (const [number, text] of outline.others) nodes[number].tags.push({ kind: "other", text });
  for (const number of outline.changed) nodes[number].changed = true;
  const moves = outline.moves.map(({ kind, left, arrival }) => {
    const node = nodes[arrival];
    if (node.kind === "internal") Object.assign(node, { kind: "note", speaker: kind });
    return (node.move = { kind, left: nodes[left], arrival: node, target: node.parent });
  });
  const steps = outline.steps.map((number) => nodes[number]);
  const complete = nodes.every(({ id }) => captions.has(id));
  return { ...outline, outline, nodes, head, moves, steps, complete };
}

export function findNode(tree, prefix) {
  const found = tree.nodes.filter((node) => node.id.startsWith(prefix));
  return found.length === 1 ? found[0] : undefined;
}

/** The child that a node's own line goes on to: the one towards the head, else the newest. */
export const heir = (node) => node.children.find((child) => child.onPath) ?? node.children.at(-1);

/** From the root through a node, and on to the head or to the end of its branch. */
export function branchThrough(tree, node) {
  const branch = [];
  for (let earlier = node; earlier; earlier = earlier.parent) branch.push(earlier);
  branch.reverse();
  for (let later = node; later !== tree.head && (later = heir(later)); ) branch.push(later);
  return branch;
}
