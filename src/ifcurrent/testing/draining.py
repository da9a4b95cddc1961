"""Running the ledger dry, inside a test."""

from collections.abc import Coroutine
from typing import Any, overload

from ifcurrent.async_store import AsyncStore
from ifcurrent.store import Store


@overload
def drain(store: Store) -> None: ...
@overload
def drain(store: AsyncStore) -> Coroutine[Any, Any, None]: ...
def drain(store: Store | AsyncStore) -> Coroutine[Any, Any, None] | None:
    """Run the ticks and entries that are due, and those they add, one entry at a time.

    To reach a later due time or the next retry, drain inside `advance`. Await it on an AsyncStore.
    """
    return store.work(until_idle=True, concurrency=1)
