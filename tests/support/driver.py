"""Calling async objects from blocking test code, so that each test is written once."""

import asyncio
import inspect
import threading
from contextlib import contextmanager


@contextmanager
def running_loop():
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


class Driven:
    """Stands for an async object: its methods run on `loop`, and `with` means `async with`."""

    def __init__(self, target, loop):
        self.target = target
        self._loop = loop

    def __getattr__(self, name):
        found = getattr(self.target, name)
        if not callable(found):
            return found

        async def call(*arguments, **options):
            returned = found(*arguments, **options)
            return await returned if inspect.iscoroutine(returned) else returned

        def wait(*arguments, **options):
            future = asyncio.run_coroutine_threadsafe(call(*arguments, **options), self._loop)
            returned = future.result()
            return Driven(returned, self._loop) if hasattr(returned, "__aenter__") else returned

        return wait

    def __enter__(self):
        return self.__aenter__()

    def __exit__(self, *failure):
        return self.__aexit__(*failure)
