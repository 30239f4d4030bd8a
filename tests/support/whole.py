"""`playfilo fsck`, without a process."""

from playfilo.config import load_config
from playfilo.store.opening import open_store
from playfilo.upkeep.check import check


def problems(store=None, home=None):
    """What fsck finds in an open store, the one at a path or URL, or the default one. `[]` if it is whole."""
    config = load_config(home)
    if hasattr(store, "query"):
        return [problem.text for problem in check(config, store)]
    with open_store(config, store and str(store)) as opened:
        return problems(opened, home)
