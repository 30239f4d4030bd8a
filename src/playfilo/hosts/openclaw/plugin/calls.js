// Running the model's calls, and noting what OpenClaw must know of them when the turn ends.

import { isOurs } from "./tools.js";

export class Calls {
  /** Fields of the attempt's result. */
  facts = {
    toolMetas: [],
    toolMediaUrls: [],
    acceptedSessionSpawns: [],
    didSendViaMessagingTool: false,
    messagingToolSentTexts: [],
    messagingToolSentMediaUrls: [],
    messagingToolSentTargets: [],
    messagingToolSourceReplyPayloads: [],
    replayMetadata: { hadPotentialSideEffects: false, replaySafe: true },
  };
  /** Whether a tool has asked for the turn to end. */
  isOver = false;

  constructor(sdk, params, signal) {
    Object.assign(this, { sdk, params, signal });
  }

  onYield = (_, yieldAcknowledgment) => {
    Object.assign(this.facts, { yieldDetected: true, yieldAcknowledgment });
    this.isOver = true;
  };

  async run(tool, id, given) {
    const { sdk } = this;
    let args = given;
    let result;
    try {
      args = tool.prepareArguments?.(given) ?? given;
      result = await tool.execute(id, args, this.signal);
    } catch (error) {
      result = { content: [{ type: "text", text: sdk.formatErrorMessage(error) }], details: { status: "error" } };
    }
    const failed = sdk.isToolResultError(result);
    if (isOurs(sdk, tool) && !failed) return { allowed: result.details?.allowed };
    this.#note(tool, id, sdk.consumeAdjustedParamsForToolCall(id, this.params.runId) ?? args, result, failed);
    return { content: result.content, failed, last: this.isOver || result.terminate === true };
  }

  #note(tool, toolCallId, args, result, failed) {
    const { sdk, params, facts } = this;
    const toolName = tool.name;
    const meta = sdk.inferToolMetaFromArgs(toolName, args);
    const replaySafe = sdk.isAgentToolReplaySafe(tool);
    const error = failed ? sdk.extractToolErrorMessage(result) : undefined;
    const outcome = failed ? { outcome: "failure", failure: { error } } : { outcome: "success" };
    const seen = params.observeToolTerminal?.({ toolCallId, toolName, arguments: args, result, meta, ...outcome });
    facts.lastToolError = seen?.lastToolError;
    facts.toolMetas.push({ toolName, toolCallId, meta, replaySafe, isError: failed, terminate: result.terminate });
    // After this, OpenClaw must not run the turn again on another model.
    if (!replaySafe) facts.replayMetadata = { hadPotentialSideEffects: true, replaySafe: false };
    const { runId, agentId, sessionId, sessionKey } = params;
    const run = { runId, agentId, sessionId, sessionKey };
    void sdk.runAgentHarnessAfterToolCallHook({ ...run, toolName, toolCallId, startArgs: args, result, error });
    params.onAgentToolResult?.({ toolName, result, isError: failed });
    if (failed) return;

    if (sdk.isMessagingTool(toolName)) return this.#noteMessage(toolName, args, result);
    const media = sdk.extractToolResultMediaArtifact(result);
    facts.toolMediaUrls.push(...sdk.filterToolResultMediaUrls(toolName, media?.mediaUrls ?? [], result));
    facts.toolAudioAsVoice ||= media?.audioAsVoice;
    const spawn = toolName === "sessions_spawn" && sdk.normalizeAcceptedSessionSpawnResult(result);
    if (spawn) facts.acceptedSessionSpawns.push(spawn);
    if (toolName === sdk.HEARTBEAT_RESPONSE_TOOL_NAME) {
      facts.heartbeatToolResponse = sdk.normalizeHeartbeatToolResponse(result.details);
    }
  }

  /** What the model has sent by itself is not to be sent again. */
  #noteMessage(toolName, args, result) {
    const { sdk, params, facts } = this;
    const shown = sdk.extractMessagingToolSourceReplyPayload(result);
    if (shown) facts.messagingToolSourceReplyPayloads.push(shown);
    const receipt = sdk.readEmbeddedMessageDeliveryFact(result.details?.messageDelivery);
    const call = { toolName, args, result };
    if (!(shown || (receipt ? receipt.status === "settled" : sdk.isDeliveredMessagingToolResult(call)))) return;
    facts.didSendViaMessagingTool = true;
    if (typeof args.message === "string") facts.messagingToolSentTexts.push(args.message);
    const target = sdk.extractMessagingToolSend(toolName, args, { ...params, currentThreadId: params.currentThreadTs });
    if (target) facts.messagingToolSentTargets.push(sdk.extractMessagingToolSendResult(target, result));
    const { sourceReplyDeliveryMode } = params;
    if (args.final !== false && sdk.isDeliveredMessageToolOnlySourceReplyResult({ ...call, sourceReplyDeliveryMode })) {
      facts.sourceReplyDelivered = receipt?.sourceReplyDelivered;
      facts.didDeliverSourceReplyViaMessageTool = true;
      this.isOver ||= sourceReplyDeliveryMode === "message_tool_only";
    }
  }
}
