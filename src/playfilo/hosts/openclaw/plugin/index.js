// Playfilo as an agent harness: OpenClaw prepares a turn, and Playfilo's loop runs it.

import { compact, runAttempt } from "./attempt.js";
import { unsupported } from "./model.js";
import { ID, MEMORY_TOOLS, standIns } from "./tools.js";

export default {
  id: ID,
  name: "Playfilo",
  register(api) {
    const memory = api.pluginConfig?.memory ?? "conversation";
    api.registerTool(standIns, { names: MEMORY_TOOLS });
    api.registerAgentHarness({
      id: ID,
      label: "Playfilo",
      // We bring no tool that OpenClaw's policy has not passed.
      conversationToolPolicySupport: "exact",
      supports({ modelProvider }) {
        const reason = unsupported(modelProvider);
        return reason ? { supported: false, reason, fallbackRuntime: "openclaw" } : { supported: true };
      },
      runAttempt: (params) => runAttempt(params, memory),
      compact: (params) => compact(params, memory),
      // Titles and the like belong to no conversation.
      async runIsolatedCompletionV2(params) {
        const sdk = await import("openclaw/plugin-sdk/simple-completion-runtime");
        return sdk.runHostPreparedIsolatedCompletion(params);
      },
    });
  },
};
