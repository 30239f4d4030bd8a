"""Session files of Pi, Claude Code and Codex."""
