"""Serves a BERT cross-encoder on loopback with the /rerank API of Cohere, Jina and llama.cpp.

llama.cpp gives every token the first segment's embedding, and these models
tell the query from the document by segment, so the model runs on NumPy here.
"""

import argparse
import json
import math
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

import weights
from weights import Tensor


class CrossEncoder:
    def __init__(self, folder: Path) -> None:
        self.config = json.loads((folder / "config.json").read_bytes())
        self.weights = {name.removeprefix("bert."): t for name, t in weights.load(folder).items()}
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(self.config["max_position_embeddings"])

    def score(self, query: str, document: str) -> float:
        """Returns the relevance of the document, from 0 to 1."""
        pair = self.tokenizer.encode(query, document)
        x = self.norm(
            "embeddings",
            self.weights["embeddings.word_embeddings.weight"][pair.ids]
            + self.weights["embeddings.token_type_embeddings.weight"][pair.type_ids]
            + self.weights["embeddings.position_embeddings.weight"][: len(pair.ids)],
        )
        layers = self.config["num_hidden_layers"]
        for i in range(layers):
            # The classifier reads only the first token of the last layer.
            x = self.block(f"encoder.layer.{i}", x[:1] if i == layers - 1 else x, x)
        logit = self.linear("classifier", np.tanh(self.linear("pooler.dense", x))).item()
        return 1 / (1 + math.exp(-logit))

    def block(self, name: str, x: Tensor, context: Tensor) -> Tensor:
        q, k, v = (
            self.linear(f"{name}.attention.self.{part}", source)
            .reshape(len(source), self.config["num_attention_heads"], -1)
            .swapaxes(0, 1)
            for part, source in (("query", x), ("key", context), ("value", context))
        )
        attention = (q / math.sqrt(q.shape[-1])) @ k.swapaxes(1, 2)
        attention -= attention.max(-1, keepdims=True)
        np.exp(attention, out=attention)
        mixed = (attention @ v / attention.sum(-1, keepdims=True)).swapaxes(0, 1).reshape(x.shape)
        x = self.norm(f"{name}.attention.output", x + self.linear(f"{name}.attention.output.dense", mixed))
        h = self.linear(f"{name}.intermediate.dense", x)
        h *= 0.5 + 0.5 * np.tanh(h * (0.7978846 + 0.0356774 * h * h))  # GELU
        return self.norm(f"{name}.output", x + self.linear(f"{name}.output.dense", h))

    def linear(self, name: str, x: Tensor) -> Tensor:
        return x @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def norm(self, name: str, x: Tensor) -> Tensor:
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + self.config["layer_norm_eps"])
        scaled: Tensor = x * self.weights[f"{name}.LayerNorm.weight"]
        return scaled + self.weights[f"{name}.LayerNorm.bias"]


class Handler(BaseHTTPRequestHandler):
    model: CrossEncoder

    def do_GET(self) -> None:
        if self.path != "/health":
            return self.refuse(404, "no such route")
        self.reply(200, {"status": "ok"})

    def do_POST(self) -> None:
        if self.path not in ("/rerank", "/v1/rerank"):
            return self.refuse(404, "no such route")
        try:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            scores = [self.model.score(request["query"], text) for text in request["documents"]]
            best = sorted(range(len(scores)), key=lambda i: -scores[i])[: request.get("top_n")]
        except (KeyError, TypeError, ValueError) as error:
            return self.refuse(400, f"want a query and a list of documents: {error!r}")
        self.reply(200, {"results": [{"index": i, "relevance_score": scores[i]} for i in best]})

    def refuse(self, status: int, message: str) -> None:
        self.reply(status, {"error": {"message": message}})

    def reply(self, status: int, body: object) -> None:
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--port", type=int, required=True)
    args = parser.parse_args()
    Handler.model = CrossEncoder(args.folder)
    HTTPServer(("127.0.0.1", args.port), Handler).serve_forever()
