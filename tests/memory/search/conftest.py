import pytest

from playfilo.config import load_config
from playfilo.store.opening import open_store


@pytest.fixture
def store(any_store_url):
    with open_store(load_config(), any_store_url, create=True) as opened:
        yield opened
