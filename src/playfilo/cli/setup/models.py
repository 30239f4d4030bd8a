"""`--list-models`."""

from playfilo.cli.output import show, tell
from playfilo.config import load_config
from playfilo.llm.connect import list_models
from playfilo.llm.providers import is_own_server, providers


def show_models(search: str, model: str | None = None, base_url: str | None = None) -> None:
    """A local server is asked if `search` or `model` names it, or `base_url` does."""
    named = (model or search).strip().lower().partition("/")[0]
    config = load_config()
    asked = "openai-compatible" if base_url and named not in providers(config) else named
    found = list_models(config, ask=[asked], base_url=base_url)
    found = [
        each
        for each in found
        if search.lower() in each.info.name.lower() and (each.info.provider == asked or not base_url)
    ]
    if not found:
        provider = providers(config).get(asked)
        if provider and is_own_server(asked, provider) and (address := base_url or provider.base_url):
            return tell(f"No such model is listed at {address}. Is the server running there?")
        return tell(f"No listed model has {search!r} in its name. Any id that a provider serves works with --model.")
    width = max(len(each.info.name) for each in found)
    lines = [f"{'model':{width}}  {'window':>9}  {'$/M in':>7}  {'$/M out':>7}  ready"]
    for each in found:
        window = "?" if each.info.window_is_guess else f"{each.info.context_window:,}"
        prices = f"{each.prices.input:7.2f}  {each.prices.output:7.2f}" if each.prices else f"{'?':>7}  {'?':>7}"
        lines.append(f"{each.info.name:{width}}  {window:>9}  {prices}  {'yes' if each.usable else 'no key'}")
    return show("\n".join(lines))
