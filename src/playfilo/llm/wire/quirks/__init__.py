"""Where servers depart from Chat Completions. It is mended on the wire, so that pydantic-ai sees a polite server."""
