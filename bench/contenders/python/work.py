"""The workload and its measuring for the Python contenders, as internal/work has them for Go."""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

MODEL = "bench-model"
SYSTEM = "You look records up, one at a time, and then report on them."
MAX_TURNS = 1000
FILLER = 'The parcel marked "fragile" left the depot at dawn and reached the harbour by noon.\n' * 25

Show = Callable[[str], None]
Agent = Callable[[str, Show], None]


class Bench:
    """What a contender builds its agent from."""

    def __init__(self) -> None:
        self.job: dict[str, Any] = json.loads(sys.argv[1])
        self.url: str = self.job["URL"]
        self.dir: str = self.job["Dir"]
        self.key = os.environ["BENCH_API_KEY"]
        self.saved = 0
        self._pauses: list[float] = []
        self._pause_cpu: list[float] = []
        self._replied = self._replied_cpu = 0.0

    def lookup(self, number: int) -> str:
        return f"Record {number}. {FILLER}"[:2048]

    def ship(self) -> str:
        self._pauses.append(time.perf_counter() - self._replied)
        self._pause_cpu.append(time.process_time() - self._replied_cpu)
        return "shipped"

    def replied(self, _response: object) -> None:
        """Notes that a reply has begun."""
        self._replied, self._replied_cpu = time.perf_counter(), time.process_time()

    def measure(self, agent: Agent) -> None:
        """Does the job, and prints the report."""
        if self.job["Seconds"]:
            self._play(agent, 0, turns=3, deltas=1)
            self._pauses.clear()
            self._pause_cpu.clear()
        runs, began = 0, time.process_time()
        while runs == 0 or time.process_time() - began < self.job["Seconds"]:
            runs += 1
            self._play(agent, runs, self.job["Turns"], self.job["Deltas"])
        cpu = time.process_time() - began
        print(json.dumps({"Runs": runs, "CPU": cpu, "Pauses": self._pauses, "PauseCPU": self._pause_cpu, "Saved": self.saved}))

    def _play(self, agent: Agent, run: int, turns: int, deltas: int) -> None:
        pieces: list[str] = []
        pause = json.dumps(self.job["Pause"])
        agent(f"Script: run {run} turns {turns} deltas {deltas} pause {pause} crowd 0 .", pieces.append)
        if [piece for piece in pieces if piece] != ["word "] * deltas:
            raise SystemExit(f"the answer came in {len(pieces)} pieces, not as it was sent")
