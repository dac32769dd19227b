"""LangChain's agent, which is a graph of LangGraph, with a checkpoint in SQLite before each step."""

import sqlite3
from pathlib import Path
from typing import Any

import openai
from langchain.agents import create_agent
from langchain_core.messages import AIMessageChunk
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command, interrupt
from pydantic import SecretStr

import work

bench = work.Bench()


@tool
def lookup(number: int) -> str:
    """Fetch a record by its number."""
    return bench.lookup(number)


@tool
def ship(number: int) -> str:
    """Ship a record. It needs an approval."""
    return bench.ship() if interrupt("approve?") else "denied"


model = ChatOpenAI(
    model=work.MODEL,
    base_url=bench.url,
    api_key=SecretStr(bench.key),
    stream_usage=True,
    http_client=openai.DefaultHttpxClient(event_hooks={"response": [bench.replied]}),
)
database = sqlite3.connect(Path(bench.dir, "checkpoints.db"), check_same_thread=False)
agent = create_agent(model, [lookup, ship], system_prompt=work.SYSTEM, checkpointer=SqliteSaver(database))


def follow(start: Any, config: RunnableConfig, show: work.Show) -> None:
    for message, _ in agent.stream(start, config, stream_mode="messages", durability="sync"):
        if isinstance(message, AIMessageChunk):
            show(message.text)


def run(prompt: str, show: work.Show) -> None:
    config: RunnableConfig = {"configurable": {"thread_id": prompt}, "recursion_limit": 2 * work.MAX_TURNS}
    follow({"messages": [{"role": "user", "content": prompt}]}, config, show)
    if bench.job["Pause"]:
        latest = "SELECT length(checkpoint) FROM checkpoints WHERE thread_id = ? ORDER BY checkpoint_id DESC LIMIT 1"
        (bench.saved,) = database.execute(latest, (prompt,)).fetchone()
        follow(Command(resume=True), config, show)


bench.measure(run)
