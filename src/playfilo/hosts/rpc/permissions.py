"""Commands for the permission mode and for background jobs."""

from playfilo.history.jsontext import JsonObject
from playfilo.hosts.rpc.host import Host
from playfilo.hosts.rpc.request import Request
from playfilo.hosts.rpc.stream import job_json


def set_permissions(host: Host, request: Request) -> JsonObject:
    host.agent.set_permissions(request.text("mode"))
    return {"mode": host.agent.permissions}


def get_jobs(host: Host, request: Request) -> JsonObject:
    return {"jobs": [*map(job_json, host.agent.jobs)]}


async def stop_job(host: Host, request: Request) -> None:
    await host.agent.stop_job(request.number("jobId"))


def send_to_background(host: Host, request: Request) -> JsonObject:
    return {"sent": host.agent.send_to_background()}
