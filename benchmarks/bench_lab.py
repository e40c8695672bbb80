"""The server under load, on loopback: first undisturbed, and then while it is killed repeatedly."""

import asyncio
import gc
import json
import os
import random
import resource
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

import glancelab as gl
from benchmarks.harness import format_duration, locate_image_set

PARTICIPANT_COUNT = int(os.environ.get("GLANCELAB_PARTICIPANTS", "1000"))
KILL_COUNT = 3
TRIAL_SECONDS = 2.0
ARRIVAL_SECONDS = 20.0
# From the first arrival to the first kill, and from each restart to the next kill.
UNDISTURBED_SECONDS = 40.0
SECONDS_BETWEEN_KILLS = 6.0
EXPOSURE = {"planned_ms": 33.3, "planned_frames": 2, "achieved_ms": 33.3, "achieved_frames": 2}
SCREEN = {
    "refresh_hz": 60,
    "dropped_frames": 0,
    "pixel_ratio": 1,
    "timeline": '{"cross":[30,0,500],"target":[2,500,533.3],"mask":[30,533.3,1033.3]}',
}


class Exchange(NamedTuple):
    """A request that was answered."""

    start_time: float
    latency: float
    byte_count: int


class Client:
    """An HTTP client with one connection that, like the player, retries failed requests."""

    def __init__(self, port, exchanges, seed):
        self.port = port
        self.exchanges = exchanges
        self.rng = random.Random(seed)
        self.streams = None

    async def _send_request(self, path, body):
        start_time = time.perf_counter()
        if self.streams is None:
            self.streams = await asyncio.open_connection("127.0.0.1", self.port, limit=2**20)
        reader, writer = self.streams
        headers = f"POST /api/{path} HTTP/1.1\r\nHost: lab\r\nContent-Type: application/json\r\n"
        writer.write(f"{headers}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        headers = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
        reply = await reader.readexactly(int(headers.split("content-length:")[1].split()[0]))
        assert headers.split()[1] == "200", reply
        self.exchanges.append(Exchange(start_time, time.perf_counter() - start_time, len(reply)))
        return json.loads(reply)

    async def post_with_retry(self, path, message):
        for retry_count in range(100):
            with suppress(OSError, asyncio.IncompleteReadError):
                return await self._send_request(path, json.dumps(message))
            if self.streams is not None:
                self.streams[1].close()
            self.streams = None
            # The backoff of player/http.js.
            await asyncio.sleep(min(0.2 * 2**retry_count, 2) * self.rng.uniform(0.5, 1.5))
        raise TimeoutError("The server did not restart.")

    async def run_session(self, number):
        """Return the response times sent, which are unique."""
        sent_times = []
        await asyncio.sleep(self.rng.uniform(0, ARRIVAL_SECONDS))
        reply = await self.post_with_retry("join", {"consent": secrets.token_hex(16)})
        credentials = {"code": reply["code"], "tab": reply["tab"]}
        while (step := reply["step"])["kind"] != "end":
            await asyncio.sleep(TRIAL_SECONDS * self.rng.uniform(0.75, 1.25))
            times = [number * 1000.0 + step["index"] for _ in step.get("questions", [])]
            replies = [{"response": "0", "rt": rt, **EXPOSURE} for rt in times]
            answer = {"replies": replies, "screen": SCREEN}
            message = credentials | {"index": step["index"], "answer": answer}
            reply = await self.post_with_retry("answer", message)
            sent_times += times
        return sent_times


def start_server(experiment, port):
    command = [sys.executable, "-m", "glancelab", "serve", experiment, "--port", str(port)]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert server.stdout.readline(), "The server did not start."
    return server


async def run_load_test(experiment):
    """Return the response times sent, the exchanges, and each kill's time and outage."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = start_server(experiment, port)
    exchanges = []
    kills = []
    try:
        sessions = asyncio.gather(
            *(Client(port, exchanges, n).run_session(n) for n in range(PARTICIPANT_COUNT))
        )
        await asyncio.sleep(UNDISTURBED_SECONDS)
        for _ in range(KILL_COUNT):
            assert not sessions.done()
            kill_time = time.perf_counter()
            server.kill()
            server.wait()
            server = await asyncio.to_thread(start_server, experiment, port)
            kills.append((kill_time, time.perf_counter() - kill_time))
            await asyncio.sleep(SECONDS_BETWEEN_KILLS)
        return [rt for times in await sessions for rt in times], exchanges, kills
    finally:
        server.kill()
        server.wait()


def format_latencies(exchanges):
    median, percentile_99 = np.quantile([exchange.latency for exchange in exchanges], [0.5, 0.99])
    return f"median {format_duration(median)}, 99% {format_duration(percentile_99)}"


def main():
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft_limit, 4096), hard_limit))
    with tempfile.TemporaryDirectory() as temporary_directory:
        experiment = Path(temporary_directory) / "load.toml"
        images = locate_image_set("scenes13", "scenes15")
        settings = {"images_a_class": 2}
        gl.new_experiment("masked-choice", experiment, images=images, settings=settings)
        gc.freeze()  # The clients' own pauses would count as latency.
        sent_times, exchanges, kills = asyncio.run(run_load_test(experiment))
        stored_times = gl.read_trials(experiment)["rt"].tolist()
    kill_times, outages = zip(*kills, strict=True)
    undisturbed = [exchange for exchange in exchanges if exchange.start_time < kill_times[0]]
    cells = [
        f"{PARTICIPANT_COUNT:,} people, {KILL_COUNT} kills",
        f"{len(sent_times):,} trials, {sum(item.byte_count for item in exchanges) / 1e6:,.0f} MB",
        f"{len(set(sent_times) - set(stored_times))} lost, "
        f"{len(stored_times) - len(set(stored_times))} duplicated",
        f"all answered requests: {format_latencies(exchanges)}",
        f"before the first kill: {format_latencies(undisturbed)}",
        f"longest restart: {format_duration(max(outages))}",
    ]
    print("|", " | ".join(cells), "|", flush=True)
