"""`asyncio.run` cancels each leftover task once, and waits for it.

Before Python 3.12, `wait_for` drops a cancellation that comes as its work ends. LiteLLM's logging task then
lives on, and the run never returns, with or without us.
"""

import asyncio
import functools


@functools.cache
def stop_litellms_logging_task_for_sure():
    run = asyncio.run

    async def then_stop(main):
        try:
            return await main
        finally:
            for task in asyncio.all_tasks():
                while "LoggingWorker._worker_loop" in repr(task.get_coro()) and task.cancel():
                    await asyncio.wait([task], timeout=0.05)

    asyncio.run = lambda main, **options: run(then_stop(main), **options)
