"""`--list-models`."""

from playfilo.cli.output import show, tell
from playfilo.config import load_config
from playfilo.llm.connect import list_models


def show_models(search: str) -> None:
    found = [model for model in list_models(load_config()) if search.lower() in model.info.name.lower()]
    if not found:
        return tell(f"No listed model has {search!r} in its name. Any id that a provider serves works with --model.")
    width = max(len(model.info.name) for model in found)
    lines = [f"{'model':{width}}  {'window':>9}  {'$/M in':>7}  {'$/M out':>7}  ready"]
    for model in sorted(found, key=lambda model: not model.usable):
        prices = f"{model.prices.input:7.2f}  {model.prices.output:7.2f}" if model.prices else f"{'?':>7}  {'?':>7}"
        ready = "yes" if model.usable else "no key"
        lines.append(f"{model.info.name:{width}}  {model.info.context_window:9,}  {prices}  {ready}")
    return show("\n".join(lines))
