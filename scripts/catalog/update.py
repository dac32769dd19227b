#!/usr/bin/env python3
"""Writes internal/catalog/models.tsv from LiteLLM's table of models.

Usage: scripts/catalog/update.py

It downloads the pinned wheel with pip and runs nothing from it. To refresh
the catalogue, change VERSION and DATE, run this, and read the diff.
"""

import json
import re
import subprocess
import sys
import tempfile
import zipfile
from decimal import Decimal
from pathlib import Path
from typing import Any

VERSION = "1.114.2"
DATE = "2026-12-25"  # the day on which VERSION was chosen

TABLE = "litellm/model_prices_and_context_window_backup.json"
OUTPUT = Path(__file__).resolve().parents[2] / "internal" / "catalog"

Entry = dict[str, Any]
Models = dict[tuple[str, str], Entry]  # by our provider and the model's name

# LiteLLM's names of providers, and ours. Of two entries for one model, that
# of the later provider counts.
PROVIDERS = {
    "anthropic": "anthropic",
    "azure": "azure",
    "bedrock_converse": "bedrock",
    "bedrock_mantle": "bedrock",
    "cerebras": "cerebras",
    "deepseek": "deepseek",
    "gemini": "gemini",
    "groq": "groq",
    "mistral": "mistral",
    "openai": "openai",
    "openrouter": "openrouter",
    "together_ai": "together",
    "xai": "xai",
}

KINDS = {"chat": "chat", "responses": "chat", "embedding": "embedding", "rerank": "rerank"}

# Entries that are price classes, or models that do not answer in text.
NOT_A_MODEL = re.compile(r"^(ft:|together-ai-|us-gov\.|container$|lyria|genie)|-tts|-streaming|@")

# The GPTs from before pictures, of which the table does not say that they take none.
TEXT_ONLY_GPT = re.compile(r"gpt-3\.?5-.*|gpt-4(-\d{4}(-preview)?)?")

# Our names of facts, and the keys that state them.
FACTS = {
    "images": "supports_vision",
    "pdfs": "supports_pdf_input",
    "tools": "supports_function_calling",
    "forced": "supports_forced_tool_use",
    "sampling": "supports_sampling_params",
    "schema": "supports_response_schema",
    "reasoning": "supports_reasoning",
    "adaptive": "supports_adaptive_thinking",
    "by-default": "thinking_on_by_default",
    "always": "thinking_always_on",
    "between-tools": "supports_between_tools_thinking",
}

LEVELS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"]

PRICES = [
    "input_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
    "output_cost_per_token",
]


def download() -> tuple[dict[str, Entry], str]:
    """Returns the table and the text of its licence."""
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
        subprocess.run([*pip, "--dest", folder, f"litellm=={VERSION}"], check=True)
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            table = json.loads(wheel.read(TABLE), parse_float=Decimal)
            licence = wheel.read(f"litellm-{VERSION}.dist-info/licenses/LICENSE").decode()
    return table, licence[licence.index("MIT License"):]


def select(table: dict[str, Entry]) -> Models:
    """Returns the entries that we keep."""
    models = {}
    for theirs, provider in PROVIDERS.items():
        prefix = theirs + "/"
        # A model may be listed with and without the prefix. The former counts.
        for key in sorted(table, key=lambda key: key.startswith(prefix)):
            entry = table[key]
            if entry.get("litellm_provider") != theirs or entry.get("mode") not in KINDS:
                continue
            name = key.removeprefix(prefix)
            regional = provider in ("azure", "bedrock", "openai") and "/" in name
            if not regional and not NOT_A_MODEL.search(name):
                models[provider, name] = entry
    return models


def facts(provider: str, name: str, entry: Entry) -> dict[str, bool]:
    """Returns what is known of a chat model. What is not known has no key."""
    known = {fact: entry[key] for fact, key in FACTS.items() if key in entry}
    if "claude" in name:
        # Claude's supports_response_schema also counts a forced tool call.
        known.pop("schema", None)
        if "supports_native_structured_output" in entry:
            known["schema"] = entry["supports_native_structured_output"]
    if "default_reasoning_effort" in entry:
        known.setdefault("by-default", entry["default_reasoning_effort"] != "none")
    if known.get("always"):
        known["by-default"] = True

    endpoints = entry.get("supported_endpoints", [])
    if entry["mode"] == "responses" or ("/v1/responses" in endpoints and "/v1/chat/completions" not in endpoints):
        known["responses-only"] = True
    return unstated_facts(provider, name, known) | known


def unstated_facts(provider: str, name: str, known: dict[str, bool]) -> dict[str, bool]:
    """Returns what the table leaves out and the vendors or Pydantic AI's model profiles record."""
    added = {}
    if "gpt-oss" in name or provider == "deepseek" or TEXT_ONLY_GPT.fullmatch(name):
        added["images"] = False
        added["pdfs"] = False

    gpt = re.match(r"gpt-(\d)(?:\.(\d+))?", name)
    if gpt and provider in ("openai", "azure"):
        version = (int(gpt[1]), int(gpt[2] or 0))
        if version < (5, 0):
            added["reasoning"] = False
        if version >= (5, 5) and known.get("reasoning"):
            added["by-default"] = True
        if version >= (5, 6):
            added["tools-need-responses"] = True
    return added


def levels(entry: Entry) -> dict[str, bool]:
    """Returns which levels of reasoning a model is known to take or refuse."""
    if "reasoning_effort_levels" in entry:
        return {level: level in entry["reasoning_effort_levels"] for level in LEVELS}
    keys = {level: f"supports_{level}_reasoning_effort" for level in LEVELS}
    return {level: entry[key] for level, key in keys.items() if key in entry}


def per_million(price: Decimal | int | None) -> str:
    # The table writes 0 where there is no separate price, or none by the token.
    if not price:
        return ""
    return format(round(Decimal(price) * 1_000_000, 8).normalize(), "f")


def prices(entry: Entry) -> str:
    """Returns the base price, then TOKENS:PRICE for each tier of longer input."""
    base = [per_million(entry.get(key)) for key in PRICES]
    if not base[0] or "tiered_pricing" in entry:
        return ""
    if KINDS[entry["mode"]] == "chat" and not base[-1]:
        return ""

    matches = [re.fullmatch(r"input_cost_per_token_above_(\d+)k_tokens", key) for key in entry]
    tiers = ["/".join(base)]
    for thousands in sorted(int(match[1]) for match in matches if match):
        tier = [per_million(entry.get(f"{key}_above_{thousands}k_tokens")) for key in PRICES]
        tier[-1] = tier[-1] or base[-1]
        tiers.append(f"{thousands * 1000}:" + "/".join(tier))
    return " ".join(tiers)


def words(known: dict[str, bool]) -> str:
    return " ".join(word if known[word] else "!" + word for word in sorted(known))


def successor(provider: str, entry: Entry, models: Models) -> str:
    """Returns the model's successor, if the same provider serves it."""
    _, _, unprefixed = entry.get("successor_model", "").partition("/")
    name: str = unprefixed or entry.get("successor_model", "")
    return name if (provider, name) in models else ""


def line(provider: str, name: str, models: Models) -> str:
    entry = models[provider, name]
    kind = KINDS[entry["mode"]]
    is_chat = kind == "chat"
    columns = [
        provider,
        name,
        kind,
        str(entry.get("max_input_tokens") or ""),
        str(entry.get("max_output_tokens") or "") if is_chat else "",
        prices(entry),
        words(facts(provider, name, entry)) if is_chat else "",
        words(levels(entry)),
        entry.get("deprecation_date", ""),
        successor(provider, entry, models),
    ]
    return "\t".join(columns).rstrip("\t")


def main() -> None:
    table, licence = download()
    header = [
        f"# {DATE}. Made by scripts/catalog/update.py from LiteLLM {VERSION}; see LICENSE.litellm. Do not edit.",
        "# provider, name, kind, input window, output cap, prices, facts, levels of reasoning, retirement, successor",
        "# A price is input/cached input/cache write/output in USD a million tokens; N: is for input over N tokens.",
    ]
    models = select(table)
    lines = sorted(line(provider, name, models) for provider, name in models)
    (OUTPUT / "models.tsv").write_text("\n".join(header + lines) + "\n")
    credit = f"models.tsv is derived from {TABLE}\nin LiteLLM {VERSION}, which has this licence.\n\n"
    (OUTPUT / "LICENSE.litellm").write_text(credit + licence)


if __name__ == "__main__":
    main()
