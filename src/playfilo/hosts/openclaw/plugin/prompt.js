// What the model is told. OpenClaw leaves the system prompt to a harness, and gives it the parts.

import { narrowed } from "./tools.js";

const ROLE = `You are a personal assistant who runs in OpenClaw and is reached through its chat channels. Act by calling \
tools, and ask before anything destructive that you were not asked for. To attach a file to your reply, put \
MEDIA:<path or URL> on a line of its own.`;
const SILENCE = "If there is nothing to say, reply with NO_REPLY and nothing else.";
const SKILLS = "When a skill below fits the task, read its file first and follow it.";
const FILES = "# Workspace files\n\nThese say who you are and how to work here.";

export function hookContext(sdk, params) {
  const { runId, jobId, agentId, sessionKey, sessionId, workspaceDir, modelId, trigger, config } = params;
  const run = { runId, jobId, agentId, sessionKey, sessionId, workspaceDir, modelId, trigger, config };
  return { ...run, modelProviderId: params.provider, ...sdk.buildAgentHookContextChannelFields(params) };
}

/** Other plugins' hooks may add to the prompt, take tools away, or refuse the turn. */
export async function preparePrompt(sdk, params, offered) {
  const { currentInboundContext, bootstrapContextRunKind, extraSystemPrompt = "" } = params;
  const isRaw = params.modelRun || params.promptMode === "none";
  const files = isRaw ? [] : await workspaceFiles(sdk, params);
  const build = ({ toolsAllow }) =>
    isRaw ? extraSystemPrompt : instructions(sdk, params, files, narrowed(sdk, offered, toolsAllow));
  const ctx = hookContext(sdk, params);
  const built = await sdk.resolveAgentHarnessBeforePromptBuildResult({
    prompt: params.prompt,
    currentInboundContext,
    bootstrapContextRunKind,
    developerInstructions: { build },
    messages: [],
    ctx,
  });
  await passGate(sdk, params, built, ctx);
  return { text: built.prompt, system: built.developerInstructions, tools: narrowed(sdk, offered, built.toolsAllow) };
}

async function passGate(sdk, { agentAccountId, senderId, senderIsOwner }, built, ctx) {
  const hooks = sdk.getAgentHarnessHookRunner();
  if (!hooks?.hasHooks("before_agent_run")) return;
  const sender = { channelId: ctx.channelId, accountId: agentAccountId, senderId, senderIsOwner };
  const event = { prompt: built.prompt, systemPrompt: built.developerInstructions, messages: [], ...sender };
  const { decision } = (await hooks.runBeforeAgentRun(event, ctx)) ?? {};
  if (decision?.outcome !== "block") return;
  const userMessage = decision.message ?? "A plugin has refused this message.";
  throw new sdk.AgentHarnessPreflightError(userMessage, { userMessage });
}

async function workspaceFiles(sdk, params) {
  const { config, sessionKey, sessionId, agentId, chatType, bootstrapUserProfileId } = params;
  const { contextFiles } = await sdk.resolveBootstrapContextForRun({
    ...{ config, sessionKey, sessionId, agentId, chatType, bootstrapUserProfileId },
    workspaceDir: params.bootstrapWorkspaceDir ?? params.workspaceDir,
    contextMode: params.bootstrapContextMode,
    runKind: params.bootstrapContextRunKind,
  });
  return contextFiles;
}

function instructions(sdk, params, files, tools) {
  const has = (name) => tools.some((tool) => tool.name === name);
  const skills = has("read") && params.skillsSnapshot?.prompt;
  const configuredTimezone = params.config?.agents?.defaults?.userTimezone;
  return [
    ROLE,
    sdk.buildHarnessVisibleReplyGuidance({ ...params, messageToolAvailable: has("message") }),
    params.silentReplyPromptMode !== "none" && SILENCE,
    skills && `${SKILLS}\n${skills}`,
    files.length && FILES,
    ...files.map(({ path, content }) => `## ${path}\n\n${content}`),
    params.extraSystemPrompt,
    params.gitCoauthorPrompt,
    sdk.buildTemporalContextText({ configuredTimezone, sessionStatusAvailable: has("session_status") }),
  ]
    .filter(Boolean)
    .join("\n\n");
}
