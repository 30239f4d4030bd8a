// The tools of a turn, all built and guarded by OpenClaw.

export const ID = "playfilo";
export const MEMORY_TOOLS = ["life", "recall", "trace", "search", "tobe"];

// OpenClaw may load this module more than once, and asks any copy for the tools.
const building = (globalThis[Symbol.for("playfilo.building")] ??= new Set());

/** What limits a turn's tools, or is needed by them, under the same name in the attempt and in their options. */
const PASSED_ON = `agentId agentDir config sessionId runId sandbox messageChannel channelContext inputProvenance
  trustedInternalHandoff runtimePluginToolGrant delegationCapability requireWorkspaceOnly conversationRecall
  allowGatewaySubagentBinding oneShotCliRun preparedModelRuntime disableMessageTool forceMessageTool enableHeartbeatTool
  forceHeartbeatTool authProfileStore onToolOutcome isTurnTainted allocateToolOutcomeOrdinal modelId`.split(/\s+/);

/**
 * Playfilo runs the memory tools. These stand in for them, so that OpenClaw's policy, hooks and approvals decide
 * whether it may: a call that gets as far as `execute` is allowed. OpenClaw's own runtime is offered none.
 */
export function standIns({ sessionId }) {
  if (!building.has(sessionId)) return null;
  return MEMORY_TOOLS.map((name) => ({
    name,
    label: name,
    description: `Playfilo's ${name}`,
    parameters: { type: "object", properties: {}, additionalProperties: true },
    execute: async (_, allowed) => ({ content: [], details: { allowed } }),
  }));
}

export const isOurs = (sdk, tool) => sdk.getPluginToolMeta(tool)?.pluginId === ID;

export const narrowed = (sdk, tools, allowed) =>
  sdk.applyEmbeddedAttemptToolsAllow(tools, allowed, { toolMeta: sdk.getPluginToolMeta });

export function buildTools(sdk, params, more) {
  const forceMessageTool = params.forceMessageTool || params.sourceReplyDeliveryMode === "message_tool_only";
  const context = sdk.buildEmbeddedAttemptToolRunContext({ ...params, forceMessageTool });
  const plan = sdk.resolveEmbeddedAttemptToolConstructionPlan({
    disableTools: params.disableTools,
    isRawModelRun: params.modelRun || params.promptMode === "none",
    toolsEnabled: sdk.supportsModelTools(params.model),
    toolsAllow: context.runtimeToolAllowlist,
  });
  if (!plan.constructTools) return [];
  const options = {
    ...Object.fromEntries(PASSED_ON.map((name) => [name, params[name]])),
    ...context,
    ...placeOf(sdk, params),
    ...modelFacts(params),
    ...more,
    policyAgentId: params.sandboxAgentId,
    sessionKey: params.sandboxSessionKey ?? params.sessionKey ?? params.sessionId,
    runSessionKey: params.sessionKey ?? params.sessionId,
    messageProvider: params.messageProvider ?? params.messageChannel,
    inboundEventKind: params.currentInboundEventKind,
    requireExplicitMessageTarget: params.requireExplicitMessageTarget ?? sdk.isSubagentSessionKey(params.sessionKey),
    questionPrompt: params.onToolResult && { send: params.onToolResult, messageChannel: params.messageChannel },
    exec: { ...params.execOverrides, config: params.config, elevated: params.bashElevated },
    webSearchEnabled: params.toolOverrides?.webSearch !== false,
    skillWorkshop: { proposalOnly: params.skillWorkshopProposalOnly },
    inheritRuntimeToolAllowlist: true,
    includeCoreTools: plan.includeCoreTools,
    toolConstructionPlan: plan.codingToolConstructionPlan,
  };
  building.add(params.sessionId);
  try {
    const all = params.hostCapabilities.createToolSurface(options, { cwd: options.cwd });
    const tools = narrowed(sdk, narrowed(sdk, all, context.runtimeToolAllowlist), params.toolExecutionAllow);
    return params.forceRestartSafeTools ? tools.filter((tool) => sdk.isAgentToolReplaySafe(tool)) : tools;
  } finally {
    building.delete(params.sessionId);
  }
}

export function placeOf(sdk, { sandbox, workspaceDir, cwd, sessionRoot, permissionMode }) {
  const workspace = sandbox?.enabled && sandbox.workspaceAccess !== "rw" ? sandbox.workspaceDir : workspaceDir;
  return {
    workspaceDir: workspace,
    cwd: (!sandbox?.enabled && cwd) || workspace,
    spawnWorkspaceDir: sdk.resolveAttemptSpawnWorkspaceDir({ sandbox, resolvedWorkspace: workspaceDir }),
    sessionPermissionPolicy: permissionMode && { root: sessionRoot ?? workspaceDir, mode: permissionMode },
  };
}

function modelFacts({ provider, model, contextTokenBudget }) {
  return {
    modelProvider: provider,
    modelApi: model.api,
    modelBaseUrl: model.baseUrl,
    modelCompat: model.compat,
    modelContextWindowTokens: contextTokenBudget ?? model.contextWindow,
    modelHasVision: model.input?.includes("image") ?? false,
    suppressManagedWebSearch: false, // The provider's own search is not ours to offer.
  };
}
