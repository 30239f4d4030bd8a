// A session's outline, with its rows linked into a tree.

import { measures } from "./captions.js";

/**
 * A node's `role` is known from the start, and its `kind` is refined by its measure.
 * Its `tokens` are NaN while a measure that they depend on is yet to come.
 */
export function growTree(outline) {
  const [nodes, adoptions] = [[], new Set()];
  let complete = true;
  for (const [id, parentRow, time, role] of outline.rows) {
    const parent = nodes[parentRow];
    const measure = measures.get(id);
    const { kind = role, counted, estimated, fresh, adds, cost, adopted } = measure ?? {};
    complete &&= Boolean(measure);
    if (adopted) adoptions.add(adopted);
    const added = fresh === undefined ? (parent?.tokens ?? outline.overhead) + adds : outline.overhead + fresh;
    const tokens = counted ?? estimated ?? added;
    const node = { id, time, role, kind, counted, cost, tokens, parent, children: [], tags: [], onPath: false };
    parent?.children.push(node);
    nodes.push(node);
  }
  const head = nodes[outline.head] ?? nodes.at(-1);
  for (let node = head; node; node = node.parent) node.onPath = true;
  head?.tags.push({ kind: "head", text: "HEAD" });
  for (const [number, text] of outline.labels) nodes[number].tags.push({ kind: "label", text });
  for (const [number, text] of outline.others) nodes[number].tags.push({ kind: "other", text });
  for (const [number, cause] of outline.changed) nodes[number].changed = cause;
  const moves = outline.moves.map(({ kind, name, left, arrival }) => {
    const node = Object.assign(nodes[arrival], { kind: "note" });
    return (node.move = { kind, name, left: nodes[left], arrival: node, target: node.parent });
  });
  const steps = outline.steps.map((number) => nodes[number]);
  const tasks = outline.tasks.map((each) => plantTask(each, nodes, outline.id, adoptions));
  return { ...outline, outline, nodes, head, moves, steps, tasks, complete };
}

function plantTask(outlined, nodes, sessionId, adoptions) {
  const [steps, head] = [outlined.steps.map((number) => nodes[number]), nodes[outlined.head]];
  const [first, isShown] = [steps[0], outlined.session === sessionId];
  const isKept = !isShown && (first.onPath || steps.some((node) => adoptions.has(node.id)));
  // Without a call, attempts go together, and so do side questions.
  const task = { ...outlined, call: outlined.call ?? outlined.name.split(" ")[0], steps, first, head, isKept };
  Object.assign(first, { kind: "task", task });
  if (first.parent) (first.parent.tasks ??= []).push(task);
  if (!isShown) head.tags.push({ kind: "other", text: task.name });
  return task;
}

export const costOf = (nodes) => nodes.reduce((sum, node) => sum + (node.cost ?? 0), 0);

export function findNode(tree, prefix) {
  const start = prefix.trim().toLowerCase();
  const found = tree.nodes.filter((node) => node.id.startsWith(start));
  return found.length === 1 ? found[0] : undefined;
}

/** A step's changes are at the last result of its calls. This finds it from the reply, or from an earlier result. */
export function endOfStep(node) {
  if (node.role !== "reply" && node.role !== "result") return node;
  let last = node;
  for (let next; (next = last.children.find((child) => child.role === "result")); ) last = next;
  return last.changed && last.changed !== "others" ? last : node;
}

/** The user's last message before a node. From a jump's note the way back leads over the branch that it left. */
export function promptOf(node) {
  const before = ({ move, time, parent }) => (move?.name !== "adoption" && move?.left?.time <= time ? move.left : parent);
  const seen = new Set();
  while (!(node.role === "prompt" && !node.move) && before(node) && !seen.has(node)) {
    seen.add(node);
    node = before(node);
  }
  return node;
}

/** The tasks that began at a node, or else those that were started together with the one that it belongs to. */
export function rivalsOf(node) {
  if (node.tasks) return node.tasks;
  while (node && !node.task) node = node.parent;
  return node?.parent?.tasks.filter((task) => task.call === node.task.call) ?? [];
}

/** The child that a node's own line goes on to: the one towards the head, else the newest that is no task. */
export const heir = (node) =>
  node.children.find((child) => child.onPath) ?? node.children.findLast((child) => !child.task) ?? node.children.at(-1);

/** From the root through a node, and on to the head or to the end of its branch. */
export function branchThrough(tree, node) {
  const branch = [];
  for (let earlier = node; earlier; earlier = earlier.parent) branch.push(earlier);
  branch.reverse();
  for (let later = node; later !== tree.head && (later = heir(later)); ) branch.push(later);
  return branch;
}
