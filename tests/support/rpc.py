"""A client of `--mode rpc`, served in this process over real pipes."""

import asyncio
import itertools
import json
import os
from contextlib import asynccontextmanager

from playfilo.hosts.rpc.server import serve


class Client:
    def __init__(self, reader, writer, serving):
        self.reader, self.writer, self.serving = reader, writer, serving
        self.records = []
        self._ids = itertools.count()

    def send(self, kind, **fields):
        fields = {"id": f"c{next(self._ids)}", "type": kind} | fields
        self.writer.write(json.dumps(fields).encode() + b"\n")
        return fields["id"]

    async def until(self, kind, **fields):
        """The next record of this kind that has these fields."""
        while line := await self.reader.readline():
            self.records.append(record := json.loads(line))
            if record["type"] == kind and all(record.get(key) == value for key, value in fields.items()):
                return record
        raise AssertionError(f"The output ended with no {kind}: {self.records[-3:]}")

    async def data(self, kind, **fields):
        response = await self.until("response", id=self.send(kind, **fields))
        assert response["success"] and response["command"] == kind, response
        return response.get("data")

    async def error(self, kind, **fields):
        response = await self.until("response", id=self.send(kind, **fields))
        assert response["success"] is False, response
        return response["error"]

    async def prompt(self, message, **fields):
        """The events of its run."""
        assert await self.data("prompt", message=message, **fields) == {"disposition": "started"}
        start = len(self.records)
        await self.until("agent_settled")
        return self.records[start:]


@asynccontextmanager
async def connected(opener):
    (source, to_server), (from_server, sink) = os.pipe(), os.pipe()
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(1 << 26)
    incoming, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(from_server))
    outgoing, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(to_server, "w"))
    client = Client(reader, outgoing, asyncio.create_task(serve(opener, source, sink)))
    client.incoming = incoming
    try:
        yield client
    finally:
        outgoing.close()
        if not client.serving.done():
            await reader.read()
            await client.serving
        incoming.close()


def kinds(records):
    return [record["type"] for record in records if record["type"] != "message_update"]


def among(records, kind):
    return [record for record in records if record["type"] == kind]
