"""Instructions, skills and prompt templates: text that users already have, found where Pi finds it."""

from playfilo.agent.resources.discovery import load_resources
from playfilo.agent.resources.model import Instructions, Resources, Skill, Template

__all__ = ["Instructions", "Resources", "Skill", "Template", "load_resources"]
