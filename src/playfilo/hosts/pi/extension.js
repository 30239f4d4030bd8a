// Playfilo's extension for Pi, written by `playfilo install pi`.
// It relays Pi's entries and events to a Python child, which has the graph, the tools and the note.

import { spawn, spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";

const SETUP = {};

const PATIENCE = 20; // Seconds without a sign of life. A busy child sends one each second.
const IDLE = 120; // An SDK host never says that it is done with a session, so an idle child is let go.
const EXIT_WAIT_MS = 5000;
const ENTRY_WAIT_MS = 250;
// Pi has no event for a new entry, and `message_end` comes before it.
const AFTER_AN_ENTRY = ["tool_execution_start", "session_compact", "session_before_switch", "agent_settled"];

// One listener for all: a host may load this file once for each of many sessions.
const children = (globalThis[Symbol.for("playfilo.children")] ??= (() => {
  const all = new Set();
  process.on("exit", () => all.forEach((child) => child.finish()));
  return all;
})());

class Child {
  calls = new Map();
  lastId = 0;
  quietFor = 0;

  constructor({ favours, warn, onTick, onFailure }) {
    Object.assign(this, { favours, warn, onFailure });
    // -P keeps the project's folder off Python's path. Detached, it outlasts a Ctrl-C and stores the last entries.
    this.process = spawn(SETUP.python, ["-P", "-m", "playfilo.hosts.pi"], { detached: true });
    const { stdin, stdout, stderr } = this.process;
    let unread = "";
    let complaint = "";
    stdout.setEncoding("utf8").on("data", (text) => {
      const lines = text.split("\n");
      lines[0] = unread + lines[0];
      unread = lines.pop();
      this.quietFor = 0;
      for (const line of lines) this.receive(line).catch(() => {}); // Python's start-up files may print, too.
    });
    stderr.setEncoding("utf8").on("data", (text) => (complaint = (complaint + text).slice(-300)));
    stdin.on("error", () => {}); // `close` tells why.
    this.process.on("error", (error) => this.fail(`could not start (${error.message})`));
    this.process.on("close", (code, signal) => {
      this.fail(`ended (${complaint.trim().split("\n").pop() || signal || `exit code ${code}`})`);
    });
    // Ticks are counted, not time, so that a suspended Pi does not blame the child.
    this.clock = setInterval(() => {
      this.quietFor++;
      if (this.calls.size && this.quietFor > PATIENCE) this.fail(`did not answer for ${PATIENCE} s`);
      else onTick(this);
    }, 1000);
    this.handles = [this.process, stdin, stdout, stderr, this.clock];
    this.holdNodeOpen();
    children.add(this);
  }

  get running() {
    return children.has(this);
  }

  send(message) {
    this.process.stdin.write(`${JSON.stringify(message)}\n`);
  }

  call(event, args) {
    if (!this.calls.size) this.quietFor = 0;
    return new Promise((resolve, reject) => {
      this.calls.set(++this.lastId, { resolve, reject });
      this.send({ id: this.lastId, event, arguments: args });
      this.holdNodeOpen();
    });
  }

  async receive(line) {
    const message = JSON.parse(line);
    if (message.warning) this.warn(message.warning);
    if (message.favour) {
      const favour = async () => ({ result: (await this.favours[message.favour](message)) ?? null });
      this.send(await favour().catch((error) => ({ error: error.message })));
    }
    const call = this.calls.get(message.id);
    if (!call) return;
    this.calls.delete(message.id);
    this.holdNodeOpen();
    if ("error" in message) call.reject(new Error(message.error));
    else call.resolve(message.result);
  }

  holdNodeOpen() {
    for (const handle of this.handles) handle[this.calls.size ? "ref" : "unref"]?.();
  }

  // At the end of its input, the child catches up from the session file and exits.
  close(reason = "was closed") {
    children.delete(this);
    clearInterval(this.clock);
    this.process.stdin.destroy();
    const error = Object.assign(new Error(`Its process ${reason}.`), { lost: true });
    for (const call of this.calls.values()) call.reject(error);
    this.calls.clear();
    this.holdNodeOpen();
  }

  fail(reason) {
    if (!this.running) return;
    this.onFailure(`Its process ${reason}.`);
    this.close(reason);
    this.process.kill("SIGKILL");
  }

  // Nothing can be awaited at exit, but the next command in the shell should find the graph complete.
  finish() {
    const output = this.process.stdout._handle?.fd;
    this.close();
    if (output >= 0) spawnSync("cat", { stdio: [output, "ignore", "ignore"], timeout: EXIT_WAIT_MS });
  }
}

// Pi's messages have no id.
const keyOf = (message) => [message?.role, message?.timestamp, message?.toolCallId].join();

// Joined to the text that is there, as Playfilo's own agent does.
function withRemark(message, { before, after } = {}) {
  if (!before && !after) return message;
  const parts = typeof message.content === "string" ? [{ type: "text", text: message.content }] : message.content;
  const content = [...(parts ?? [])];
  const joined = (...texts) => ({ type: "text", text: texts.filter((text) => text !== undefined).join("\n\n") });
  if (before) content.unshift(joined(before, content[0]?.type === "text" ? content.shift().text : undefined));
  if (after) content.push(joined(content.at(-1)?.type === "text" ? content.pop().text : undefined, after));
  return { ...message, content };
}

export default function (pi) {
  let ctx; // From the latest event.
  let session; // Unlike `ctx`, this stays usable after a host has disposed of the session.
  let child;
  let failed = false; // Then only a new prompt, the end of a run or a real need starts another child.
  let arrived = false;
  let pending; // The jump that `tobe` asked for, until its batch ends.
  let refused; // The last jump that could not be made after all.
  let history; // What the last jump arrived at.
  let signal; // Aborts a summary that the child asks for.
  const warned = new Set();
  const remarks = new Map(); // What each message was first sent with. Changing it would lose the provider's cache.

  function tell(text, level) {
    try {
      if (ctx.hasUI) return ctx.ui.notify(`Playfilo: ${text}`, level);
    } catch {} // The session is gone.
    if (level !== "info") console.error(`Playfilo: ${text}`);
  }

  function warn(text, kind = text) {
    if (!warned.has(kind)) tell(text, "warning");
    warned.add(kind);
  }

  const favours = {
    append({ session: id, data }) {
      if (id !== session.getSessionId() || pending?.signal?.aborted) throw new Error("The run was aborted.");
      pi.appendEntry(SETUP.carrier, data);
      sendEntries();
    },
    async complete({ system, text, maxTokens }) {
      const { model, modelRegistry: registry } = ctx;
      const messages = [{ role: "user", content: [{ type: "text", text }], timestamp: Date.now() }];
      const request = { systemPrompt: system, messages };
      const options = { maxTokens: Math.min(maxTokens, model.maxTokens), signal };
      if (registry.streamSimple) return registry.streamSimple(model, request, options).result();
      const { completeSimple } = await import("@mariozechner/pi-ai");
      const apiKey = await registry.getApiKeyForProvider(model.provider);
      return completeSimple(model, request, { ...options, apiKey });
    },
  };

  function start() {
    const hasUI = ctx.hasUI;
    failed = false;
    child = new Child({
      favours,
      warn,
      onFailure(reason) {
        failed = true;
        const wayOut = "If this persists, run `playfilo install pi`.";
        warn(`${reason} Pi goes on, and the graph will catch up. ${wayOut}`, "child");
      },
      onTick({ calls, quietFor, sent }) {
        // Some entries, such as a shell command's or a new name, come with no event.
        if (session.getLeafId() !== sent?.leaf) relay("sync");
        else if (!hasUI && !calls.size && quietFor > IDLE) child.close();
      },
    });
  }

  function sendEntries() {
    const header = session.getHeader();
    if (child.sent?.session !== header.id) {
      const file = session.getSessionFile() && resolve(session.getSessionFile());
      child.send({ event: "open", arguments: { header, file, cwd: ctx.cwd, edition: SETUP.edition } });
      child.sent = { session: header.id, count: 0 };
    }
    const entries = session.getEntries();
    for (const entry of entries.slice(child.sent.count)) child.send({ event: "entry", entry });
    Object.assign(child.sent, { count: entries.length, leaf: session.getLeafId() });
  }

  async function need(event, args = {}) {
    if (!child?.running) start();
    sendEntries();
    return child.call(event, args);
  }

  // Never throws, since Pi goes on without us.
  async function relay(event, args) {
    return failed ? undefined : need(event, args).catch((error) => void (error.lost || warn(error.message)));
  }

  function arrive({ previousSessionFile: previous, reason }) {
    [arrived, failed, pending] = [true, false, undefined];
    relay("arrive", { previous_file: previous && resolve(previous), reloaded: reason === "reload" });
  }

  // Before 1.0, Pi writes its file behind these handlers, so one that waits can cost `pi -p` its last entries.
  function on(name, handler) {
    pi.on(name, (event, context) => {
      [ctx, session] = [context, context.sessionManager];
      if (!arrived && handler !== arrive && name !== "session_shutdown") arrive({}); // The SDK may fire no start.
      return handler(event);
    });
  }

  // The last carrier on Pi's branch and the message before it, unless a compaction has since folded them.
  function lastJump() {
    const branch = session.getBranch();
    const at = branch.findLastIndex((entry) => entry.type === "compaction" || entry.customType === SETUP.carrier);
    if (branch[at]?.type !== "custom") return undefined;
    return { id: branch[at].id, left: branch.slice(0, at).findLast((entry) => entry.message)?.message };
  }

  function describeModel(settings) {
    const active = new Set(pi.getActiveTools());
    const tools = pi.getAllTools().filter(({ name }) => active.has(name));
    const promptLength = JSON.stringify([ctx.getSystemPrompt(), tools]).length;
    return { window: ctx.model?.contextWindow, promptLength, settings, tools: [...active] };
  }

  async function makeJump(wanted) {
    const before = lastJump()?.id;
    try {
      signal = wanted.signal;
      await need("jump", { jump: wanted.jump, model: describeModel() });
      tell(`Jumped to [${wanted.jump.target.slice(0, 12)}].`, "info");
    } catch (error) {
      if (lastJump()?.id !== before) return;
      refused = { id: wanted.id, text: `No jump was made. ${error.message}` };
      tell(refused.text, "warning");
    } finally {
      pending = undefined;
      wanted.end();
    }
  }

  async function compact(jump, reason, { settings, instructions, abort } = {}) {
    signal = abort;
    const model = describeModel(settings);
    return need("compact", { carrier: jump.id, reason, instructions, model }).catch((error) => {
      if (!abort?.aborted) tell(`The context could not be compacted. ${error.message}`, "warning");
    });
  }

  async function jumpedContext(jump, messages) {
    const left = messages.findLastIndex((message) => keyOf(message) === keyOf(jump.left));
    // If another extension has taken that message out, all of the context comes from the graph.
    const id = left < 0 ? session.getLeafId() : jump.id;
    if (history?.id !== id || history.session !== session.getSessionId()) {
      const ask = () => need("history", { entry_id: id, model: describeModel() });
      history = { id, session: session.getSessionId(), messages: await ask().catch(ask) };
    }
    return [...structuredClone(history.messages), ...(left < 0 ? [] : messages.slice(left + 1))];
  }

  // Before 1.0, Pi makes a message's entry a moment after it has asked for the context. Its tag needs that entry.
  async function untilStored(message) {
    const stored = () => session.getBranch().slice(-20).some((entry) => keyOf(entry.message) === keyOf(message));
    if (!["user", "toolResult"].includes(message?.role) || remarks.has(keyOf(message))) return;
    for (let waited = 0; !stored() && waited < ENTRY_WAIT_MS; waited += 5) await new Promise((go) => setTimeout(go, 5));
  }

  async function withRemarks(messages) {
    const answer = await relay("remarks", { model: describeModel() });
    if (answer?.stop) {
      tell(answer.stop, "warning");
      ctx.abort();
    }
    const fresh = new Map(answer?.remarks.map((remark) => [keyOf(remark), remark]));
    return messages.map((message) => {
      const key = keyOf(message);
      if (!remarks.has(key)) remarks.set(key, fresh.get(key));
      return withRemark(message, remarks.get(key));
    });
  }

  for (const tool of SETUP.tools) {
    pi.registerTool({
      ...tool,
      label: tool.name,
      promptSnippet: tool.description.split(". ")[0],
      ...(tool.name === "tobe" && { promptGuidelines: [SETUP.guidance], exposure: "model-only" }),
      async execute(id, args, abort) {
        const aborted = new Promise((done) => abort?.addEventListener("abort", () => done(), { once: true }));
        const answer = await Promise.race([need("tool", { name: tool.name, arguments: args }), aborted]);
        if (!answer) throw new Error("Aborted by the user.");
        if (answer.jump) {
          pending = { id, jump: answer.jump, signal: abort };
          pending.ended = Promise.race([new Promise((done) => (pending.end = done)), aborted]);
        }
        return { content: [{ type: "text", text: answer.text }], details: {} };
      },
    });
  }

  for (const name of ["session_start", "session_switch", "session_fork"]) on(name, arrive);
  for (const name of AFTER_AN_ENTRY) on(name, () => void relay("sync"));
  on("message_start", ({ message }) => void relay(message.role === "assistant" ? "request" : "sync"));

  on("before_agent_start", async ({ systemPrompt }) => {
    [failed, pending] = [false, undefined];
    const briefing = await relay("prompt", { tools: pi.getActiveTools() });
    if (briefing) pi.appendEntry(SETUP.briefing, briefing);
    const seed = join(process.env.PLAYFILO_HOME?.replace(/^~/, homedir()) || join(homedir(), ".playfilo"), SETUP.seed);
    if (existsSync(seed)) return { systemPrompt: `${readFileSync(seed, "utf8").trim()}\n\n${systemPrompt}` };
  });

  on("tool_call", async ({ toolName, input }) => {
    const reason = await relay("before_tool", { name: toolName, arguments: input });
    if (reason) return { block: true, reason };
  });

  // Waiting is safe here, since the next request waits for it too. Queued messages then come after the note.
  on("turn_end", () => {
    if (pending && !pending.signal?.aborted) return makeJump(pending);
    pending = undefined;
    relay("turn_end");
  });

  on("agent_end", () => {
    failed = false;
    relay("sync");
  });

  on("context", async ({ messages }) => {
    await pending?.ended;
    await untilStored(messages.at(-1));
    relay("request");
    const result = messages.findLast((message) => refused && message.toolCallId === refused.id);
    if (result) Object.assign(result, { content: [{ type: "text", text: refused.text }], isError: true });
    const jump = lastJump();
    try {
      return { messages: await withRemarks(jump ? await jumpedContext(jump, messages) : messages) };
    } catch (error) {
      // If this handler threw, Pi would send the branch that was left.
      tell(`Nothing was sent, since this session has jumped and its history cannot be read. ${error.message}`, "error");
      ctx.abort();
      return { messages: [] };
    }
  });

  on("session_before_compact", async ({ reason, preparation, customInstructions: instructions, signal: abort }) => {
    const jump = lastJump();
    if (!jump) return undefined;
    const compaction = await compact(jump, reason, { settings: preparation.settings, instructions, abort });
    return compaction ? { compaction } : { cancel: true };
  });

  // Pi 1.10 does not compact while its own branch is short, however long the history that a jump arrived at.
  on("agent_before_settle", async ({ outcome, context, entries }) => {
    const jump = lastJump();
    if (!jump || outcome === "aborted" || failed) return undefined;
    const overflow = outcome === "error" && context.canContinue; // Pi has dropped the failed reply, to try again.
    const compaction = await compact(jump, overflow ? "overflow" : "threshold", { abort: ctx.signal });
    if (!compaction) return undefined;
    return { entries: [...entries, { type: "compaction", ...compaction }], continue: overflow || undefined };
  });

  on("session_tree", ({ oldLeafId }) => {
    pi.appendEntry(SETUP.headMarker); // The last line is the head, for the graph and for Pi's next start.
    relay("rewind", { left: oldLeafId });
  });

  on("session_shutdown", async () => {
    if (arrived) await relay("sync");
    child?.close();
    arrived = false;
  });
}
