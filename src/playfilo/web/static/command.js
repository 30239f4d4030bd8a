// The command that continues from the selected node.

import { byId, oneAtATime } from "./dom.js";
import { ask, isLive, unanswered } from "./source.js";
import { short } from "./words.js";

export function createCommand() {
  let tree, selected, answer;
  const askTarget = () => (answer ??= isLive ? ask("target", { node: selected.id }) : nearestTarget(selected));
  const commandFor = (target) => (target ? `${tree.program} --from ${target}` : tree.program);

  const render = oneAtATime(async () => {
    const node = selected;
    const target = await askTarget();
    byId("command").textContent = commandFor(target);
    byId("command-label").textContent = target === short(node.id) ? "Continue here" : "Continue nearby";
    byId("command-label").title = target === short(node.id) ? "" : "A tool call is still unanswered at this node.";
  });

  byId("copy").onclick = async () => {
    // Not the text on the screen, which just after a move is still that of the node before.
    await navigator.clipboard.writeText(commandFor(await askTarget()));
    byId("copy").textContent = "Copied";
    setTimeout(() => (byId("copy").textContent = "Copy"), 1500);
  };

  return {
    show(newTree, node) {
      [tree, selected, answer] = [newTree, node, undefined];
      render();
    },
  };
}

/** The node itself, else the last result of its batch, else the node before that batch. */
function nearestTarget(node) {
  let [later, earlier] = [node, node];
  while (unanswered.has(later?.id)) later = later.children.find(({ role }) => role !== "prompt" && role !== "reply");
  while (unanswered.has(earlier?.id)) earlier = earlier.parent;
  return (later ?? earlier) && short((later ?? earlier).id);
}
