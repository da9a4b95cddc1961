"""A real, tiny language model behind llama.cpp's OpenAI-compatible server."""

import json
import re
import subprocess
from contextlib import contextmanager

import gguf
import numpy as np

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]


@contextmanager
def serving(program, model_file):
    """Yield the server's address once the model is loaded."""
    options = "--host 127.0.0.1 --port 0 --threads 1 --ctx-size 2048 --parallel 1"
    sampling = "--n-predict 200 --temp 0.5 --repeat-penalty 1.1"
    command = [program, "--model", model_file, *options.split(), *sampling.split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, errors="replace") as server:
        try:
            log = ""
            while not (address := re.search(r"listening on (http://\S+)", log)):
                line = server.stderr.readline()
                assert line, f"llama-server ended:\n{log}"
                log += line
            yield f"{address[1]}/v1"
        finally:
            server.kill()


def convert(folder, target):
    """Turn the published weights into GGUF. The official converter would need PyTorch."""
    config = json.loads((folder / "config.json").read_bytes())
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    _add_vocabulary(writer, folder)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in _tensors(folder / "model.safetensors"):
        if count := heads.get(name.split(".")[-2]):  # llama.cpp interleaves the rotary pairs
            halves = weights.reshape(count, 2, -1, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        kind = gguf.GGMLQuantizationType["Q8_0" if weights.ndim > 1 else "F32"]
        stored = gguf.quants.quantize(weights, kind)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), stored, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_vocabulary(writer, folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if each in special else kinds.NORMAL for each in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def _tensors(path):
    raw = np.memmap(path, mode="r")
    start = 8 + int.from_bytes(raw[:8], "little")
    for name, tensor in json.loads(bytes(raw[8:start])).items():
        if name != "__metadata__":
            assert tensor["dtype"] == "BF16"  # the upper half of a float32
            first, last = tensor["data_offsets"]
            upper = np.array(raw[start + first : start + last]).view(np.uint16)
            yield name, (upper.astype(np.uint32) << 16).view(np.float32).reshape(tensor["shape"])
