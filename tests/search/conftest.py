import pytest

from playfilo.store.opening import memory_store


@pytest.fixture
def store():
    with memory_store() as opened:
        yield opened
