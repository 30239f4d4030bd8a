// The changed files of the selected node's step or prompt, of the session, since another node, or of rival tasks.

import { taskTags } from "./articles.js";
import { captionOf, readCaptions } from "./captions.js";
import { byId, choice, el, oneAtATime } from "./dom.js";
import { partElement } from "./parts.js";
import { pathCount, sectionElement } from "./patch.js";
import { currentRoute, go, linkTo } from "./route.js";
import { ask, isLive } from "./source.js";
import { branchThrough, costOf, endOfStep, promptOf, rivalsOf } from "./tree.js";
import { dollars, short, tokensAt } from "./words.js";

const NEARBY_CHANGES = 12;
const NOT_COVERED = "Snapshots leave out ignored files, and all that is outside the project.";
const NOTHING = {
  step: "No file change at this step",
  prompt: "No file change for this prompt",
  session: "No file change in this session",
  between: "The files are the same at both nodes",
};

export function createChanges() {
  const [list, from] = [byId("change-list"), byId("from")];
  let tree, selected, subject, drawn;
  const showScope = choice(byId("change-scopes"), (of) =>
    go({ of, from: of === "between" ? short(selected.id) : undefined }),
  );
  from.onchange = () => go({ from: from.value.trim() });

  const render = oneAtATime(async () => {
    const wanted = subject;
    if (drawn === wanted.state || (currentRoute().tab !== "changes" && wanted.of !== "step")) return;
    const { content, files } = await contentOf(tree, selected, wanted.query).catch((error) => ({
      content: [el("div.empty", {}, el("h3", {}, error.message))],
    }));
    if (subject.state !== wanted.state) return;
    drawn = wanted.state;
    byId("change-count").textContent = files || "";
    list.replaceChildren(...content.filter(Boolean));
  });

  return {
    show(newTree, node) {
      [tree, selected] = [newTree, node];
      const before = subject;
      subject = subjectOf(tree, node, currentRoute());
      showScope(subject.of);
      byId("comparing").hidden = subject.of !== "between";
      byId("change-scopes").querySelector("[value=tasks]").hidden = !rivalsOf(node)[1];
      if (document.activeElement !== from) from.value = subject.query.from ?? "";
      if (subject.name !== before?.name) {
        drawn = undefined;
        byId("change-count").textContent = "";
        list.replaceChildren(el("p.empty", {}, "Reading…"));
      }
      render();
    },
  };
}

/** What to ask. Its `name` changes with the subject, and its `state` also when there is news of that subject. */
function subjectOf(tree, node, route) {
  const rivals = rivalsOf(node);
  const offered = ["prompt", "session", isLive && "between", rivals[1] && "tasks"];
  const of = route.of && offered.includes(route.of) ? route.of : "step";
  const queries = {
    step: () => ({ node: endOfStep(node).id }),
    prompt: () => ({ node: promptOf(node).id }),
    session: () => ({ session: tree.id }),
    between: () => ({ node: node.id, from: route.from ?? node.id }),
    tasks: () => ({ node: rivals[0].first.id }),
  };
  const query = { of, ...queries[of]() };
  const news = { step: endOfStep(node).changed, tasks: rivals.map((task) => task.head.id + task.isKept + tree.complete) };
  const name = JSON.stringify(query);
  return { of, query, name, state: name + (of in news ? news[of] : tree.changed.length) };
}

async function contentOf(tree, node, query) {
  if (query.of === "tasks") {
    return { content: [el("div.rivals", {}, await Promise.all(rivalsOf(node).map((task) => rivalElement(tree, task))))] };
  }
  const isEmpty = query.of === "step" && !endOfStep(node).changed;
  const { sections, problem } = isEmpty ? { sections: [] } : await ask("changes", query);
  const files = pathCount(sections.flatMap((section) => section.files));
  if (!files) return { content: [await noChanges(tree, node, problem || NOTHING[query.of], query.of)] };
  const content = [problem && el("p.problem", {}, problem), ...sections.map((each) => sectionElement(each, tree.id))];
  return { content, files };
}

async function rivalElement(tree, task) {
  const { session, name, text, steps, head, check } = task;
  const reply = steps.findLast((node) => node.role === "reply");
  const [{ sections, problem }, entries] = await Promise.all([
    ask("changes", { of: "session", session }),
    ask("entries", { nodes: reply?.id ?? "" }),
  ]);
  const { model, parts = [] } = entries[reply?.id] ?? {};
  const cost = costOf(steps);
  const facts = [model, `context ${tokensAt(head)}`, tree.complete && cost > 0 && dollars(cost)];
  const link = el("a", { href: linkTo({ session: tree.id, node: short(head.id), tab: "transcript" }) }, name);
  return el(
    "div.rival",
    {},
    el("h3", {}, link, taskTags(task)),
    el("p.note", {}, facts.filter(Boolean).join(" · ")),
    el("p.note", { dir: "auto" }, text),
    parts.map(partElement),
    check && el("pre.check", {}, check.text),
    sections.map((section) => sectionElement({ ...section, title: section.others ? section.title : "" }, tree.id)),
    !sections.length && el("p.note", {}, problem || "It changed no file."),
  );
}

async function noChanges(tree, node, words, of) {
  const hint = "Click another node to compare its files with these.";
  if (of === "between") return el("div.empty", {}, el("h3", {}, words), el("p", {}, hint));
  const changed = branchThrough(tree, node).filter((each) => each.changed || each === node);
  const first = Math.max(0, Math.min(changed.indexOf(node) - NEARBY_CHANGES / 2, changed.length - NEARBY_CHANGES));
  const nearby = changed.slice(first, first + NEARBY_CHANGES).filter((each) => each !== node);
  await readCaptions(nearby);
  const links = nearby.map((each) => {
    const [href, caption] = [linkTo({ session: tree.id, node: short(each.id), tab: "changes" }), captionOf(each)];
    return el("a", { href }, el("span.id", {}, short(each.id)), `${caption.speaker}: `, el("bdi", {}, caption.preview));
  });
  const none = "None is recorded on this branch. An imported session has no snapshots; its edits are in the transcript.";
  const lines = [NOT_COVERED, links[0] ? "On this branch, files changed at:" : none];
  return el("div.empty", {}, el("h3", {}, words), lines.map((line) => el("p", {}, line)), links);
}
