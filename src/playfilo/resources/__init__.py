"""Instructions, skills and prompt templates: text that users already have, found where Pi finds it."""

from playfilo.resources.discovery import load_resources
from playfilo.resources.model import Instructions, Resources, Skill, Template

__all__ = ["Instructions", "Resources", "Skill", "Template", "load_resources"]
