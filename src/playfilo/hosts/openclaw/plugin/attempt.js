// One turn, from what OpenClaw has prepared to the result that it expects.

import { Calls } from "./calls.js";
import { runChild } from "./child.js";
import { modelOf, thinkingOf } from "./model.js";
import { Progress } from "./progress.js";
import { hookContext, preparePrompt } from "./prompt.js";
import { buildTools, isOurs, placeOf } from "./tools.js";
import { identify, readTranscript } from "./transcript.js";

const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Not at the top, or every command of OpenClaw's that loads its plugins would wait for these. */
async function loadSdk() {
  const parts = await Promise.all([
    import("openclaw/plugin-sdk/agent-harness-runtime"),
    import("openclaw/plugin-sdk/agent-harness-tool-runtime"),
    import("openclaw/plugin-sdk/agent-sessions"),
    import("openclaw/plugin-sdk/routing"),
    import("openclaw/plugin-sdk/session-store-runtime"),
    import("openclaw/plugin-sdk/session-transcript-runtime"),
  ]);
  return Object.assign({}, ...parts);
}

export async function runAttempt(params, memory) {
  const sdk = await loadSdk();
  const control = takeControl(sdk, params);
  const [progress, calls, cleanUps] = [new Progress(sdk, params), new Calls(sdk, params, control.signal), []];
  const startedAt = Date.now();
  try {
    const more = { abortSignal: control.signal, onYield: calls.onYield, registerRunCleanup: (f) => cleanUps.push(f) };
    const { text, system, tools } = await preparePrompt(sdk, params, buildTools(sdk, params, more));
    const turn = {
      ...identify(sdk, params),
      memory,
      cwd: placeOf(sdk, params).cwd,
      model: modelOf(params.model, params.resolvedApiKey, params.contextTokenBudget),
      thinking: thinkingOf(params.thinkLevel),
      text,
      images: params.images?.map(({ data, mimeType }) => ({ data, mime_type: mimeType })),
      instructions: system,
      tools: tools.map((tool) => describe(sdk, tool)),
    };
    const byName = new Map(tools.map((tool) => [tool.name, tool]));
    const handlers = {
      ...progress.handlers,
      transcript: async () => ({ messages: await readTranscript(sdk, params) }),
      call: ({ name, id, arguments: args }) => calls.run(byName.get(name), id, args),
    };
    await progress.emit("lifecycle", { phase: "start", startedAt });
    const terminal = control.outcome(await runChild(turn, handlers, control.signal));
    const event = { messages: progress.messages, success: terminal.kind === "ok", durationMs: Date.now() - startedAt };
    await sdk.awaitAgentEndSideEffects({ event, ctx: hookContext(sdk, params) });
    const same = { sessionIdUsed: params.sessionId, cloudCodeAssistFormatError: false };
    return { ...same, terminal, ...progress.facts, ...calls.facts };
  } finally {
    control.release();
    await Promise.allSettled(cleanUps.map(async (cleanUp) => cleanUp("completion")));
  }
}

export async function compact(params, memory) {
  const sdk = await loadSdk();
  const turn = {
    ...identify(sdk, params),
    action: "compact",
    memory,
    cwd: params.workspaceDir,
    model: modelOf(params.runtimeModel, params.resolvedApiKey, params.contextTokenBudget),
    thinking: thinkingOf(params.thinkLevel),
    text: params.customInstructions,
  };
  if (!turn.recorded) return { ok: true, compacted: false, reason: "Playfilo keeps nothing of this conversation." };
  const transcript = async () => ({ messages: await readTranscript(sdk, params) });
  const { error, aborted, tokensBefore, tokensAfter } = await runChild(turn, { transcript }, params.abortSignal);
  if (error || aborted) return { ok: false, compacted: false, reason: error ?? "It was stopped." };
  return { ok: true, compacted: true, compactionKind: "native-harness", result: { tokensBefore, tokensAfter } };
}

function describe(sdk, tool) {
  const { name, description, parameters } = tool;
  if (isOurs(sdk, tool)) return { name, ours: true };
  return { name, description, parameters, writes: !sdk.isAgentToolReplaySafe(tool) };
}

/** The ways to stop a turn: OpenClaw's signal, `/stop`, and the time limit, which a harness must keep by itself. */
function takeControl(sdk, params) {
  const { sessionId, sessionKey, sessionFile, agentId, runId, timeoutMs, toolAuthorityFingerprint } = params;
  const own = new AbortController();
  const signal = AbortSignal.any([own.signal, params.abortSignal].filter(Boolean));
  let timedOut = false;
  const onTimeout = () => {
    timedOut = true;
    own.abort();
    params.onAttemptTimeout?.(new Error(`The turn took longer than ${timeoutMs / 1000} s.`));
  };
  const timer = timeoutMs > 0 ? setTimeout(onTimeout, Math.min(timeoutMs, LONGEST_TIMER_MS)) : undefined;
  const deadline = timer ? { kind: "bounded", deadlineAtMs: Date.now() + timeoutMs } : { kind: "unlimited" };
  params.onAttemptDeadlineChanged?.(deadline);
  const abort = () => {
    own.abort();
    params.onAttemptAbort?.();
  };
  const handle = {
    kind: "embedded",
    runId,
    toolAuthorityFingerprint,
    abort,
    cancel: abort,
    isAborted: () => signal.aborted,
    isCompacting: () => false,
    // A message that arrives meanwhile waits for a turn of its own, since its sender may have other rights.
    isStreaming: () => false,
    queueMessage: () => Promise.reject(new Error("Playfilo takes no message during a turn.")),
  };
  sdk.setActiveEmbeddedRun(sessionId, handle, sessionKey, sessionFile, agentId);
  return {
    signal,
    outcome({ error, aborted }) {
      if (error) return { kind: "failed", source: "prompt", error: new Error(error) };
      if (!aborted) return { kind: "ok" };
      return timedOut
        ? { kind: "timeout", phase: "prompt", source: "run_budget", aborted }
        : { kind: "aborted", source: "external" };
    },
    release() {
      clearTimeout(timer);
      sdk.clearActiveEmbeddedRun(sessionId, handle, sessionKey, sessionFile);
    },
  };
}
