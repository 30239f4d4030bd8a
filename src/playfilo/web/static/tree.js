// A session's outline, with its rows linked into a tree.

/** `outline.rows` go on from the first `outline.start` rows of the tree that the page had. */
export function growTree(outline, previous) {
  const rows = (previous?.rows.slice(0, outline.start) ?? []).concat(outline.rows);
  const nodes = [];
  for (const row of rows) {
    const parent = nodes[row.parent];
    const tokens = row.counted ?? row.estimated ?? (parent?.tokens ?? 0) + row.adds;
    const node = { ...row, parent, tokens, children: [], tags: [], onPath: false };
    parent?.children.push(node);
    nodes.push(node);
  }
  const head = nodes[outline.head] ?? nodes.at(-1);
  for (let node = head; node; node = node.parent) node.onPath = true;
  head?.tags.push({ kind: "head", text: "HEAD" });
  for (const [number, text] of outline.labels) nodes[number].tags.push({ kind: "label", text });
  for (const other of outline.others) nodes[other.head].tags.push({ kind: "other", text: other.title });
  for (const number of outline.changed) nodes[number].changed = true;
  const moves = outline.moves.map(({ kind, left, arrival }) => {
    const node = nodes[arrival];
    return (node.move = { kind, left: nodes[left], arrival: node, target: node.parent });
  });
  return { ...outline, rows, nodes, head, moves, steps: outline.steps.map((number) => nodes[number]) };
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
