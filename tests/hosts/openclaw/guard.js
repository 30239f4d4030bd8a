// Another plugin, as an operator might have: it blocks one of our tools, takes tools away, and refuses some messages.
export default {
  id: "guard",
  register(api) {
    api.on("before_tool_call", ({ toolName }) =>
      toolName === "recall" ? { block: true, blockReason: "The guard says no." } : undefined,
    );
    api.on("before_prompt_build", ({ prompt }) => (prompt.includes("Only look") ? { toolsAllow: ["life"] } : undefined));
    api.on("before_agent_run", ({ prompt }) =>
      prompt.includes("Forbidden") ? { outcome: "block", reason: "a test", message: "Not that." } : { outcome: "pass" },
    );
  },
};
