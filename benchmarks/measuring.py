"""Measures whole processes: CPU time, peak memory and time on the clock."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import psutil

TAGWATCH = [str(Path(sys.executable).with_name("tagwatch"))]


@dataclass(frozen=True)
class Cost:
    cpu: float  # seconds, user and system, of all threads
    wall: float
    megabytes: float


def run(command: Sequence[Any], **options: Any) -> Cost:
    # A child starts with its parent's peak memory, so a small launcher stands between them.
    launcher = (
        "import os, sys; _, status, used = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[2], sys.argv[2:]), 0); "
        "open(sys.argv[1], 'w').write(f'{used.ru_utime + used.ru_stime} {used.ru_maxrss}'); "
        "sys.exit(bool(status))"
    )
    with tempfile.NamedTemporaryFile("r") as usage:
        began = time.perf_counter()
        launch = [sys.executable, "-S", "-c", launcher, usage.name, *map(str, command)]
        result = subprocess.run(
            launch, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options
        )
        wall = time.perf_counter() - began
        if result.returncode:
            sys.exit(f"{command[:2]} failed:\n{result.stderr[-2000:]}")
        cpu, kibibytes = map(float, usage.read().split())
    return Cost(cpu, wall, kibibytes * 1024 / 1e6)


def cpu_of(work: Callable[[], Any], repeats: int = 1) -> float:
    """The least CPU time that this process takes for the work."""
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


@dataclass(frozen=True)
class Server:
    client: httpx.Client
    process: psutil.Process
    seconds_to_ready: float

    def cpu(self) -> float:
        return sum(sum(each.cpu_times()[:2]) for each in self._family())

    def megabytes(self) -> float:
        return sum(each.memory_info().rss for each in self._family()) / 1e6

    def settle(self) -> None:
        """Waits for the work that follows a start to end."""
        while True:
            before = self.cpu()
            time.sleep(2)
            if self.cpu() - before < 0.2:
                return

    def cpu_per_request(self, send: Callable[[httpx.Client, int], httpx.Response], warm_up: int = 3) -> float:
        """Over at least two seconds of the server's CPU time, since the kernel counts it in ticks."""
        for number in range(warm_up):
            send(self.client, number).raise_for_status()
        before, count = self.cpu(), 0
        while count < 5 or self.cpu() - before < 2:
            for _ in range(max(count // 4, 1)):
                send(self.client, count).raise_for_status()
                count += 1
        return (self.cpu() - before) / count

    def _family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]


@contextmanager
def serving(command: Sequence[Any], ready_path: str, **environment: str) -> Iterator[Server]:
    """Starts the command with `--port` and a free loopback port added."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=300) as client:
        began = time.perf_counter()
        process = psutil.Popen(
            [*map(str, command), "--port", str(port)],
            env=os.environ | environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            while not _answers(client, ready_path):
                if process.poll() is not None:
                    sys.exit(f"{command[:2]} ended with {process.returncode}")
                time.sleep(0.02)
            yield Server(client, process, time.perf_counter() - began)
        finally:
            family = [*process.children(recursive=True), process] if process.poll() is None else []
            for member in family:
                member.terminate()
            psutil.wait_procs(family, timeout=30)


def _answers(client: httpx.Client, path: str) -> bool:
    try:
        return client.get(path).is_success
    except httpx.TransportError:
        return False


def show(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
