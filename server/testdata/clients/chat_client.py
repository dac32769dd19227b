"""Drives "compose serve" with the official OpenAI client. A Go test runs it, and gives it the specs.

It reads a server's address and token from a line of standard input. When it prints "restart",
the Go test kills that server, starts another on the same store and writes the next line.
"""

import base64
import pathlib
import struct
import unittest
import zlib
from collections.abc import Iterable
from typing import Any

import openai
import pydantic
from openai.types.chat import ChatCompletionChunk, ChatCompletionMessageParam


def connect() -> openai.OpenAI:
    url, token = input().split()
    return openai.OpenAI(base_url=url + "/v1", api_key=token)


client = connect()


def user(text: str) -> list[ChatCompletionMessageParam]:
    return [{"role": "user", "content": text}]


def say(model: str, text: str | None, headers: dict[str, str]) -> tuple[str, dict[str, Any]]:
    """Returns the content and the result of a reply. With no text it only asks how a session stands."""
    messages = [] if text is None else user(text)
    reply = client.chat.completions.create(model=model, messages=messages, extra_headers=headers)
    return reply.choices[0].message.content or "", reply.model_dump()["compose"]


def content_of(chunks: Iterable[ChatCompletionChunk]) -> str:
    return "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)


def approve(result: dict[str, Any]) -> None:
    approvals = {result["deferred_tool_calls"][0]["tool_call_id"]: {"approved": True}}
    body = {"deferred_tool_results": {"approvals": approvals}}
    client.post(f"/sessions/{result['session']}/messages", body=body, cast_to=object)


def count_runs(spec: str) -> int:
    page: Any = client.get(f"/runs?spec={spec}", cast_to=object)
    return len(page["runs"])


def one_pixel() -> bytes:
    def section(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = section(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + section(b"IDAT", zlib.compress(b"\0\0")) + section(b"IEND", b"")


class Triage(pydantic.BaseModel):
    team: str
    urgent: bool


class Invoice(pydantic.BaseModel):
    total: float


class Chat(unittest.TestCase):
    def test_models(self) -> None:
        self.assertIn("echo", [model.id for model in client.models.list()])
        self.assertEqual(client.models.retrieve("echo").id, "echo")

    def test_text(self) -> None:
        messages: list[ChatCompletionMessageParam] = [*user("One"), {"role": "assistant", "content": "Two"}, *user("Three")]
        reply = client.chat.completions.create(model="echo", messages=messages, temperature=0.2)
        self.assertEqual(reply.choices[0].message.content, "Heard One, Two, Three")
        self.assertEqual(reply.choices[0].message.model_dump()["reasoning_content"], "Listening.")
        assert reply.usage and reply.usage.prompt_tokens_details
        self.assertEqual((reply.usage.total_tokens, reply.usage.prompt_tokens_details.cached_tokens), (15, 4))
        self.assertEqual(reply._request_id, reply.model_dump()["compose"]["run_id"])

    def test_streaming(self) -> None:
        with client.chat.completions.stream(model="echo", messages=user("a b c"), stream_options={"include_usage": True}) as stream:
            reply = stream.get_final_completion()
        self.assertEqual((reply.choices[0].message.content, reply.choices[0].finish_reason), ("Heard a b c", "stop"))
        assert reply.usage
        self.assertEqual(reply.usage.total_tokens, 15)

    def test_structured_output(self) -> None:
        reply = client.chat.completions.parse(model="triage", messages=user("Help"), response_format=Triage)
        self.assertEqual(reply.choices[0].message.parsed, Triage(team="tech", urgent=True))
        with client.chat.completions.stream(model="triage", messages=user("Help"), response_format=Triage) as stream:
            self.assertEqual(stream.get_final_completion().choices[0].message.parsed, Triage(team="tech", urgent=True))

    def test_a_wait_is_not_parsed(self) -> None:
        reply = client.chat.completions.parse(model="careful", messages=user("Help"), response_format=Triage)
        with client.chat.completions.stream(model="careful", messages=user("Help"), response_format=Triage) as stream:
            streamed = stream.get_final_completion()
        for message in reply.choices[0].message, streamed.choices[0].message:
            self.assertIsNone(message.parsed)
            self.assertIn("approval", message.refusal or "")

    def test_image(self) -> None:
        url = "data:image/png;base64," + base64.b64encode(one_pixel()).decode()
        reply = client.chat.completions.create(
            model="echo",
            messages=[{"role": "user", "content": [{"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {"url": url}}]}],
        )
        self.assertEqual(reply.choices[0].message.content, f"Heard Look, image/png of {len(one_pixel())} bytes")

    def test_question(self) -> None:
        session = {"Compose-Session": "question"}
        self.assertIn("Which size?", say("ask", "Order a shirt", session)[0])
        content, result = say("ask", "Medium", session)
        self.assertEqual((content, result["status"]), ("Ordered.", "succeeded"))

    def test_errors(self) -> None:
        create = client.chat.completions.create
        with self.assertRaises(openai.AuthenticationError):
            client.with_options(api_key="wrong").models.list()
        with self.assertRaises(openai.NotFoundError):
            create(model="gpt", messages=user("Hi"))
        with self.assertRaises(openai.BadRequestError) as refusal:
            create(model="echo", messages=user("Hi"), tools=[{"type": "function", "function": {"name": "f"}}])
        self.assertEqual(refusal.exception.param, "tools")
        with self.assertRaises(openai.BadRequestError) as refusal:
            client.chat.completions.parse(model="triage", messages=user("Hi"), response_format=Invoice)
        self.assertEqual(refusal.exception.param, "response_format")

    def test_a_failed_run_is_raised_and_not_repeated(self) -> None:
        with self.assertRaises(openai.InternalServerError):
            say("broken", "Hi", {})
        self.assertEqual(count_runs("broken"), 1)
        with self.assertRaises(openai.APIError) as failure:
            content_of(client.chat.completions.create(model="broken", messages=user("Hi"), stream=True))
        self.assertEqual(failure.exception.code, "model_error")

    def test_dropped_connection(self) -> None:
        key = {"Idempotency-Key": "dropped"}
        impatient = client.with_options(timeout=0.1, max_retries=1)
        with self.assertRaises(openai.APITimeoutError):
            impatient.chat.completions.create(model="slow", messages=user("Go"), extra_headers=key)
        with client.chat.completions.create(model="slow", messages=user("Go"), extra_headers=key, stream=True) as stream:
            next(stream)
        pathlib.Path("slow.go").touch()
        self.assertEqual(say("slow", "Go", key)[0], "Working.\n\nDone.")
        self.assertEqual(count_runs("slow"), 1)

    def test_approval_and_stream_over_a_restart(self) -> None:
        global client
        session = {"Compose-Session": "approval"}
        ledger = pathlib.Path("ledger")
        content, waiting = say("pay", "Pay it", session)
        self.assertIn("approval to run pay", content)
        with self.assertRaises(openai.ConflictError):
            say("pay", "yes", session)

        key = {"Idempotency-Key": "restart"}
        stream = client.chat.completions.create(model="lasting", messages=user("Go"), extra_headers=key, stream=True)
        next(chunk for chunk in stream if chunk.choices[0].delta.content)
        print("restart", flush=True)
        client = connect()
        with self.assertRaises(openai.APIConnectionError):
            content_of(stream)

        pathlib.Path("lasting.go").touch()
        stream = client.chat.completions.create(model="lasting", messages=user("Go"), extra_headers=key, stream=True)
        self.assertEqual(content_of(stream), "Working.\n\nDone.")
        self.assertEqual(count_runs("lasting"), 1)

        self.assertFalse(ledger.exists())
        approve(waiting)
        self.assertEqual(say("pay", None, session)[0], "Paid.")
        self.assertEqual(ledger.read_text(), "paid\n")


if __name__ == "__main__":
    unittest.main()
