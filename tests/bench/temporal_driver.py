"""A Temporal worker whose one activity runs /bin/true, and a client that times it."""

import asyncio
import json
import statistics
import sys
import time
import uuid
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

QUEUE = "bench"
ROUNDS = 50
JOBS_IN_EACH_LANE = 20


@activity.defn
async def run_true() -> None:
    process = await asyncio.create_subprocess_exec("/bin/true")
    if await process.wait() != 0:
        raise RuntimeError("/bin/true failed")


@workflow.defn
class Steps:
    @workflow.run
    async def run(self, count: int) -> None:
        for _ in range(count):
            await workflow.execute_activity(run_true, start_to_close_timeout=timedelta(minutes=1))


async def connect(address: str) -> Client:
    """Waits for the server, and for its default namespace."""
    while True:
        try:
            client = await Client.connect(address)
            await client.count_workflows()
            return client
        except (RuntimeError, RPCError):
            await asyncio.sleep(0.1)


async def measure(client: Client, chain: int, lanes: int) -> dict[str, float]:
    async def seconds_for(steps: int) -> float:
        began = time.perf_counter()
        await client.execute_workflow(Steps.run, steps, id=str(uuid.uuid4()), task_queue=QUEUE)
        return time.perf_counter() - began

    async def one_by_one(count: int) -> list[float]:
        return [await seconds_for(1) for _ in range(count)]

    await one_by_one(1)
    alone = statistics.median(await one_by_one(ROUNDS))
    linked = await seconds_for(chain)
    began = time.perf_counter()
    await asyncio.gather(*(one_by_one(JOBS_IN_EACH_LANE) for _ in range(lanes)))
    per_second = lanes * JOBS_IN_EACH_LANE / (time.perf_counter() - began)
    return {"alone_seconds": alone, "chain_seconds": linked, "per_second": per_second}


async def main(role: str, address: str, chain: str, lanes: str) -> None:
    client = await connect(address)
    if role == "worker":
        runner = UnsandboxedWorkflowRunner()
        worker = Worker(client, task_queue=QUEUE, workflows=[Steps], activities=[run_true], workflow_runner=runner)
        await worker.run()
    else:
        print(json.dumps(await measure(client, int(chain), int(lanes))))


asyncio.run(main(*sys.argv[1:]))
