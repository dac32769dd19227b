"""An agent of pydantic-ai. A suspended run is kept as the JSON of its messages."""

import asyncio
from collections.abc import AsyncIterable

import openai
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, RunContext, UsageLimits
from pydantic_ai.messages import (
    AgentStreamEvent,
    ModelMessagesTypeAdapter,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
)
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

import work

bench = work.Bench()


async def replied(response: object) -> None:
    bench.replied(response)


client = openai.AsyncOpenAI(
    base_url=bench.url,
    api_key=bench.key,
    http_client=openai.DefaultAsyncHttpxClient(event_hooks={"response": [replied]}),
)
agent = Agent[work.Show, str | DeferredToolRequests](
    OpenAIChatModel(work.MODEL, provider=OpenAIProvider(openai_client=client)),
    instructions=work.SYSTEM,
    output_type=[str, DeferredToolRequests],
)
limits = UsageLimits(request_limit=work.MAX_TURNS)


@agent.tool_plain
async def lookup(number: int) -> str:
    """Fetch a record by its number."""
    return bench.lookup(number)


@agent.tool_plain(requires_approval=True)
async def ship(number: int) -> str:
    """Ship a record. It needs an approval."""
    return bench.ship()


async def listen(context: RunContext[work.Show], events: AsyncIterable[AgentStreamEvent]) -> None:
    async for event in events:
        match event:
            case PartStartEvent(part=TextPart(content=text)) | PartDeltaEvent(delta=TextPartDelta(content_delta=text)):
                context.deps(text)


async def run(prompt: str, show: work.Show) -> None:
    result = await agent.run(prompt, deps=show, usage_limits=limits, event_stream_handler=listen)
    if isinstance(result.output, DeferredToolRequests):
        saved = result.all_messages_json()
        bench.saved = len(saved)
        await agent.run(
            message_history=ModelMessagesTypeAdapter.validate_json(saved),
            deferred_tool_results=DeferredToolResults(approvals={result.output.approvals[0].tool_call_id: True}),
            deps=show,
            usage_limits=limits,
            event_stream_handler=listen,
        )


with asyncio.Runner() as loop:
    bench.measure(lambda prompt, show: loop.run(run(prompt, show)))
