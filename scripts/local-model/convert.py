"""Converts SmolLM2 or a BERT embedding model to GGUF: convert.py FOLDER OUTPUT.

Packaged builds of llama.cpp come without its converter, which also needs PyTorch.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf

import weights


def describe_llama(out: gguf.GGUFWriter, config: dict[str, Any], tokens: list[str]) -> None:
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)


def describe_bert(out: gguf.GGUFWriter, config: dict[str, Any], tokens: list[str]) -> None:
    out.add_layer_norm_eps(config["layer_norm_eps"])
    out.add_causal_attention(False)
    out.add_pooling_type(gguf.PoolingType.MEAN)
    out.add_token_type_count(config["type_vocab_size"])
    out.add_tokenizer_model("bert")
    out.add_token_list([mark_word_start(token) for token in tokens])


def mark_word_start(token: str) -> str:
    """WordPiece marks the pieces that continue a word; llama.cpp marks those that start one."""
    if token.startswith("[") and token.endswith("]"):
        return token
    return token[2:] if token.startswith("##") else "\u2581" + token


def interleave(tensor: weights.Tensor, heads: int) -> weights.Tensor:
    """Reorders each head's rows from two halves to the pairs that llama.cpp rotates."""
    return tensor.reshape(heads, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)


def convert(folder: Path, output: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    arch, describe = {
        "llama": (gguf.MODEL_ARCH.LLAMA, describe_llama),
        "bert": (gguf.MODEL_ARCH.BERT, describe_bert),
    }[config["model_type"]]

    out = gguf.GGUFWriter(output, gguf.MODEL_ARCH_NAMES[arch])
    # The chat model is quantised next, which needs its file type. The embedder is served
    # as it is, at 32 bits: portable builds of llama.cpp widen 16-bit floats slowly.
    halved = arch == gguf.MODEL_ARCH.LLAMA
    out.add_file_type(gguf.LlamaFileType.MOSTLY_F16 if halved else gguf.LlamaFileType.ALL_F32)
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])

    ids: dict[str, int] = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.__getitem__)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    describe(out, config, tokens)
    out.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
    gguf.SpecialVocab(folder, load_merges=arch == gguf.MODEL_ARCH.LLAMA).add_to_gguf(out)

    names = gguf.get_tensor_name_map(arch, config["num_hidden_layers"])
    for name, tensor in sorted(weights.load(folder).items()):
        if name.startswith("pooler."):
            continue  # embeddings are the mean of the tokens
        if name.endswith("q_proj.weight"):
            tensor = interleave(tensor, config["num_attention_heads"])
        if name.endswith("k_proj.weight"):
            tensor = interleave(tensor, config["num_key_value_heads"])
        renamed = names.get_name(name, try_suffixes=(".weight", ".bias"))
        if renamed is None:
            raise ValueError(f"GGUF has no name for the tensor {name}")
        if halved and tensor.ndim == 2:
            tensor = tensor.astype("float16")
        out.add_tensor(renamed, tensor)

    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
