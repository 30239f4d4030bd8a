// OpenClaw's own record of a conversation. Its apps show it, and its runtime goes on from it if Playfilo is removed.

const LIMITS = { maxBytes: 16 * 1024 * 1024, maxEvents: 20_000, toolResultOverflow: "omit" };
const ROLES = ["user", "assistant", "toolResult"];

/** Which conversation this is, and which stretch of it: `/new` keeps the session's id and changes its revision. */
export function identify(sdk, params) {
  const { sessionId, sessionKey, sessionTarget, agentId = sessionTarget?.agentId } = params;
  const entry = sessionKey && sdk.getSessionEntry({ agentId, sessionKey, storePath: sessionTarget?.storePath });
  const isAside = params.sessionManager || params.sessionPersistence === "detached" || params.trigger === "memory";
  return {
    conversation: sessionKey?.startsWith("agent:") ? sessionKey : `agent:${agentId}:${sessionKey ?? sessionId}`,
    epoch: `${sessionId} ${entry?.lifecycleRevision ?? ""}`,
    recorded: !(isAside || params.modelRun || entry?.incognito || sdk.isIncognitoSessionKey(sessionKey)),
  };
}

/** The conversation up to the message that this turn answers. */
export async function readTranscript(sdk, { sessionManager, sessionTarget, userTurnTranscriptRecorder, modelRun }) {
  if (modelRun || !(sessionManager || sessionTarget)) return [];
  const options = { admission: userTurnTranscriptRecorder?.getAdmissionReceipt(), limits: LIMITS };
  const manager = sessionManager ?? (await sdk.SessionManager.openModelContextAsync(sessionTarget, options));
  const context = manager.buildSessionContext();
  const messages = context.messages.filter(({ role, summary }) => summary || ROLES.includes(role));
  // OpenClaw has stored a message before a hook can refuse it, so one that got no answer is left out.
  const isAnswered = (index) => messages[index + 1]?.role === "assistant";
  return messages
    .filter(({ role }, index) => role !== "user" || isAnswered(index))
    .map((message) => (message.summary ? asUser(message) : message));
}

function asUser({ summary, timestamp }) {
  return { role: "user", content: `A summary of the conversation so far:\n\n${summary}`, timestamp };
}

/** Gives the key of the row that was added, if one was. */
export async function addToTranscript(sdk, params, given, number) {
  const { sessionManager, sessionTarget, agentId, sessionKey, prepareAssistantTranscriptMessage, config } = params;
  if (!sessionManager && (!sessionTarget || params.sessionPersistence === "detached")) return;
  const kept = sdk.runAgentHarnessBeforeMessageWriteHook({
    message: given,
    agentId,
    sessionKey,
    prepareAssistantTranscriptMessage,
  });
  if (!kept) return;
  if (sessionManager) return void sessionManager.appendMessage(kept);
  const message = { ...kept, idempotencyKey: `playfilo:${params.runId}:${given.timestamp}:${number}` };
  const row = await sdk.appendSessionTranscriptMessageByIdentity({ ...sessionTarget, config, message });
  if (!row) return;
  const update = { message: row.message, messageId: row.messageId, runId: params.runId };
  await sdk.publishSessionTranscriptUpdateByIdentity({ ...sessionTarget, update });
  return message.idempotencyKey;
}
