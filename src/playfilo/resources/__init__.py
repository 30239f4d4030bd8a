"""Instructions, skills, prompt templates and named agents: text that users already have, found where they keep it."""

from playfilo.resources.discovery import load_resources
from playfilo.resources.model import Instructions, NamedAgent, Resources, Skill, Template

__all__ = ["Instructions", "NamedAgent", "Resources", "Skill", "Template", "load_resources"]
