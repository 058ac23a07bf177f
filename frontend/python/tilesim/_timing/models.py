"""Finds a model's sizes and features, in the keys of tilesim's model files."""

import json
import re
import subprocess
from pathlib import Path

from .messages import BadInput, Skip
from .rows import GEOMETRY, Row, count
from .shapes import read_text

FEATURES = ["tied_head", "qk_norm", "bias.qkv", "bias.output", "bias.ffn", "window"]
LLAMA_3_8B = dict(zip(GEOMETRY, [32, 4096, 32, 8, 128, 14336, 128256], strict=True))
CONFIG_KEYS = ["num_hidden_layers", "hidden_size", "num_attention_heads", "num_key_value_heads", "head_dim"]
CONFIG_KEYS += ["intermediate_size", "vocab_size"]
# What transformers assumes of each family where a config is silent.
FAMILIES: dict[str, Row] = {
    "llama": {},
    "phi3": {},
    "mistral": {"num_key_value_heads": 8, "sliding_window": 4096},
    "qwen2": {"num_key_value_heads": 32, "use_sliding_window": False},
    "qwen3": {"num_key_value_heads": 32, "use_sliding_window": False, "head_dim": 128},
}


def model_from_config(path: Path) -> Row:
    try:
        given = json.loads(read_text(path))
        family = given["model_type"]
    except (ValueError, KeyError, TypeError) as error:
        raise BadInput(f"{path}: is not a Hugging Face config with a model_type ({error})") from error
    if str(family) not in FAMILIES:
        raise Skip(f"its model_type is {family}, and only {', '.join(FAMILIES)} can be built")
    config = {key: value for key, value in (FAMILIES[family] | given).items() if value is not None}
    obstacles = [key for key in config if re.search("quantization|compression|experts|lora_rank", key)]
    obstacles += ["hf_quant_config.json"] * path.with_name("hf_quant_config.json").exists()
    obstacles += ["hidden_act"] * (config.get("hidden_act", "silu") not in ("silu", "swish"))
    obstacles += ["layer_types"] * bool(set(config.get("layer_types", [])) - {"full_attention"})
    obstacles += ["use_sliding_window"] * bool(config.get("use_sliding_window"))
    rope = config | config.get("rope_parameters", {})
    obstacles += ["partial_rotary_factor"] * (rope.get("partial_rotary_factor", 1) != 1)
    # Drafters, classifiers and bare models share these families.
    obstacles += [name for name in config.get("architectures", []) if not name.endswith("ForCausalLM")]
    obstacles += ["draft_vocab_size"] * ("draft_vocab_size" in config)
    if obstacles:
        raise Skip(f"its layers cannot be built, because of its {', '.join(obstacles)}")
    heads = count(config, "num_attention_heads")
    config = {"num_key_value_heads": heads, "head_dim": count(config, "hidden_size") // heads} | config
    biased = family in ("llama", "qwen3") and config.get("attention_bias", False)
    windowed = config.get("use_sliding_window", True) and "layer_types" not in config
    return {ours: count(config, theirs) for ours, theirs in zip(GEOMETRY, CONFIG_KEYS, strict=True)} | {
        "tied_head": config.get("tie_word_embeddings", False),
        "qk_norm": "head" if family == "qwen3" else "none",
        "bias.qkv": biased or family == "qwen2",
        "bias.output": biased,
        "bias.ffn": family == "llama" and config.get("mlp_bias", False),
        "window": count(config, "sliding_window", 0, 0) if windowed else 0,
    }


def model_from_tilesim(program: str, name: str) -> Row:
    def show(source: str) -> dict[str, str]:
        command = [program, "model", "show", "--format=toml", "--", source]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != 0:
            raise BadInput(done.stderr.strip().removeprefix("tilesim: error: "))
        keys, table = {}, ""
        for heading, key, value in re.findall(r"(?m)^\[(.+)\]|^([\w.]+) = ([^#\n]*)", done.stdout):
            table = f"{heading}." if heading else table
            keys[table + key] = value.strip()
        return keys

    model, llama = show(name), show("llama-3-8b")
    free = {"name", "trained_length", *GEOMETRY, *FEATURES}
    obstacles = [f"{key} = {model[key]}" for key in model if key not in free and model[key] != llama.get(key)]
    obstacles += ['qk_norm = "full"'] * (model["qk_norm"] == '"full"')
    if obstacles:
        raise Skip(f"its layers cannot be built, because of its {', '.join(obstacles)}")
    return {key: json.loads(model[key]) for key in GEOMETRY + FEATURES}


def find_model(name: str, program: str | None) -> Row:
    path = Path(name) / "config.json" if Path(name).is_dir() else Path(name)
    try:
        if name.lower() == "llama-3-8b":
            return dict(LLAMA_3_8B)
        if program:
            return model_from_tilesim(program, name)
        if path.exists() or path.suffix == ".json":
            return model_from_config(path)
        raise Skip("no such file; other presets and Hugging Face ids need `tilesim measure --with torch`")
    except Skip as reason:
        raise Skip(f"{name}: {reason}") from None
    except (BadInput, TypeError) as error:
        raise BadInput(error if name in str(error) else f"{name}: {error}") from None
