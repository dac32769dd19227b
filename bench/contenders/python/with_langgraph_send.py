"""A graph of LangGraph that fans out with Send, and stores each item's result in SQLite."""

import json
import operator
import sqlite3
import sys
import time
from pathlib import Path
from typing import Annotated, TypedDict

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

FILLER = "The parcel left the depot at dawn. " * 6

job = json.loads(sys.argv[1])
numbers = range(1, job["Flow"]["Steps"] + 1)
called: list[int] = []


class State(TypedDict):
    run: str
    results: Annotated[list[str], operator.add]


class Item(TypedDict):
    run: str
    number: int


def result(run: str, number: int) -> str:
    return f"Step {number} of {run}. {FILLER}"[:200]


def fan_out(state: State) -> list[Send]:
    return [Send("step", Item(run=state["run"], number=number)) for number in numbers]


def step(state: Item) -> dict[str, list[str]]:
    called.append(state["number"])
    return {"results": [result(state["run"], state["number"])]}


def open_saver() -> SqliteSaver:
    return SqliteSaver(sqlite3.connect(Path(job["Dir"], "checkpoints.db"), check_same_thread=False))


builder = StateGraph(State)
builder.add_node("step", step, input_schema=Item)
builder.add_conditional_edges(START, fan_out, ["step"])
builder.add_edge("step", END)
graph = builder.compile(checkpointer=open_saver())


def config_of(run: str) -> RunnableConfig:
    return {"configurable": {"thread_id": run}}


def play(run: str) -> None:
    called.clear()
    output = graph.invoke(State(run=run, results=[]), config_of(run), durability="sync")
    if sorted(called) != list(numbers) or output["results"] != [result(run, number) for number in numbers]:
        raise SystemExit(f"{run} called other steps, or has the wrong output")


def check_stored(run: str) -> None:
    """Reads back the write that each item made when it ended."""
    writes = [write for saved in open_saver().list(config_of(run)) for write in saved.pending_writes or []]
    stored = [text for _, channel, value in writes if channel == "results" for text in value]
    if sorted(stored) != sorted(result(run, number) for number in numbers):
        raise SystemExit(f"the {len(stored)} stored results of {run} are not those of its steps")


def measure() -> None:
    play("warm-up")
    runs = 0
    began = time.process_time()
    deadline = time.monotonic() + 3 * job["Seconds"]
    while runs == 0 or time.monotonic() < deadline:
        runs += 1
        play(f"run {runs}")
    cpu = time.process_time() - began
    check_stored(f"run {runs}")
    print(json.dumps({"Runs": runs, "CPU": cpu}))


measure()
