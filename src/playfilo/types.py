"""The other types that the public API takes, returns and raises."""

from playfilo.agent.approval import Approver, PermissionAnswer, PermissionRequest
from playfilo.agent.context_usage import ContextUsage
from playfilo.agent.events import CompactionReason, EndReason, TaskInfo
from playfilo.agent.moves import THINKING_LEVELS
from playfilo.agent.permissions import PermissionRules
from playfilo.agent.statistics import Statistics
from playfilo.api.history import ExportFormat
from playfilo.api.reloading import Reloaded
from playfilo.api.state import Options, Queued
from playfilo.errors import UsageError
from playfilo.extensions.commands import Command, Invocation
from playfilo.extensions.registry import Asker
from playfilo.history.blobs import Blob
from playfilo.history.jsontext import JsonObject
from playfilo.history.messages import (
    Binding,
    Content,
    Cost,
    Message,
    Thinking,
    ThinkingLevel,
    ToolCall,
    ToolSpec,
    Usage,
)
from playfilo.history.plan import PlanStep
from playfilo.history.settings import Settings
from playfilo.history.totals import Totals
from playfilo.llm.connect import ListedModel
from playfilo.llm.model import Delta, Model, ModelError, ModelInfo, Request
from playfilo.llm.providers import Prices
from playfilo.memory.departures import Departure
from playfilo.memory.search import Hit, Scope
from playfilo.memory.why.answers import LineVersion, Why
from playfilo.redaction.fingerprints import Fingerprints
from playfilo.sandbox.jobs import JobInfo
from playfilo.sandbox.settings import PERMISSION_MODES, PermissionMode
from playfilo.store.outline import Link
from playfilo.store.sessions import Record, SessionInfo
from playfilo.tools.user_shell import ShellResult
from playfilo.travel.files import FileMove
from playfilo.travel.undo import Confirm
from playfilo.workspace.diff import Change, FileDiff
from playfilo.workspace.merge import MergeConflict
from playfilo.workspace.snapshot import SnapshotError, Version

__all__ = [
    "PERMISSION_MODES",
    "THINKING_LEVELS",
    "Approver",
    "Asker",
    "Binding",
    "Blob",
    "Change",
    "Command",
    "CompactionReason",
    "Confirm",
    "Content",
    "ContextUsage",
    "Cost",
    "Delta",
    "Departure",
    "EndReason",
    "ExportFormat",
    "FileDiff",
    "FileMove",
    "Fingerprints",
    "Hit",
    "Invocation",
    "JobInfo",
    "JsonObject",
    "LineVersion",
    "Link",
    "ListedModel",
    "MergeConflict",
    "Message",
    "Model",
    "ModelError",
    "ModelInfo",
    "Options",
    "PermissionAnswer",
    "PermissionMode",
    "PermissionRequest",
    "PermissionRules",
    "PlanStep",
    "Prices",
    "Queued",
    "Record",
    "Reloaded",
    "Request",
    "Scope",
    "SessionInfo",
    "Settings",
    "ShellResult",
    "SnapshotError",
    "Statistics",
    "TaskInfo",
    "Thinking",
    "ThinkingLevel",
    "ToolCall",
    "ToolSpec",
    "Totals",
    "Usage",
    "UsageError",
    "Version",
    "Why",
]
