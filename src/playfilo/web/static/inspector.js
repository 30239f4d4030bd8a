// About the selected node: the files that it changed, and the command that continues from it.

import { byId, el, oneAtATime } from "./dom.js";
import { diffElement } from "./parts.js";
import { linkTo } from "./route.js";
import { ask } from "./source.js";
import { branchThrough } from "./tree.js";
import { count, short } from "./words.js";

const FILES_AT_ONCE = 100;
const LINES_PER_FILE = 200;
const NEARBY_CHANGES = 12;

export function createInspector() {
  let tree, selected, drawn, answer;
  const askTarget = () => (answer ??= ask("target", { node: selected.id }));
  const commandFor = (target) => (target ? `${tree.program} --from ${target}` : tree.program);

  const render = oneAtATime(async () => {
    const node = selected;
    const target = await askTarget();
    byId("command").textContent = commandFor(target);
    byId("command-label").textContent = target === short(node.id) ? "Continue here" : "Continue nearby";
    byId("command-label").title = target === short(node.id) ? "" : "A tool call is still unanswered at this node.";
    const state = `${node.id} ${tree.changed.length}`;
    if (state === drawn) return;
    const { files, problem } = node.changed ? await ask("changes", { node: node.id }) : { files: [] };
    drawn = state;
    byId("change-count").textContent = files.length || "";
    byId("changes").replaceChildren(files.length ? fileList(files) : noChanges(tree, node, problem));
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

function fileList(files) {
  const rest = files.slice(FILES_AT_ONCE);
  const more = el("button.page", { onclick: () => more.replaceWith(fileList(rest)) }, count(rest.length, "more file"));
  return el("div", {}, files.slice(0, FILES_AT_ONCE).map(fileElement), rest.length && more);
}

function fileElement({ path, status, binary, added, removed, patch }) {
  const counts = binary ? "binary" : [el("span.plus", {}, `+${added}`), el("span.minus", {}, `−${removed}`)];
  const hunks = patch.indexOf("\n@@");
  const summary = el("summary", {}, el("b", {}, path), el("span.status", {}, status), counts);
  return el("details.file", { open: "" }, summary, hunks >= 0 && diffElement(patch.slice(hunks + 1), LINES_PER_FILE));
}

function noChanges(tree, node, problem) {
  const branch = branchThrough(tree, node);
  const changed = branch.filter((each) => each.changed || each === node);
  const first = Math.max(0, Math.min(changed.indexOf(node) - NEARBY_CHANGES / 2, changed.length - NEARBY_CHANGES));
  const links = changed.slice(first, first + NEARBY_CHANGES).filter((each) => each !== node).map((each) => {
    const href = linkTo({ session: tree.id, node: short(each.id), tab: "changes" });
    return el("a", { href }, el("span.id", {}, short(each.id)), `${each.speaker}: ${each.preview}`);
  });
  const hint = links.length
    ? "On this branch, files changed at:"
    : "None is recorded on this branch. An imported session has no snapshots; its edits are in the transcript.";
  return el("div.empty", {}, el("h3", {}, problem ?? "No file change at this node"), el("p", {}, hint), links);
}
