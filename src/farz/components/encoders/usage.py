"""How an encoder's authors meant it to be used, from the files in which sentence-transformers keeps that."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import torch
from tokenizers import normalizers
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, MODEL_FOR_MASKED_LM_MAPPING

from farz.components.encoders.settings import FrozenSettings
from farz.components.encoders.source import Source, body_class
from farz.errors import RecipeError

S = TypeVar("S", bound=FrozenSettings)
_USUAL_TOKEN_LIMIT = 512
"""BERT's, for an encoder that states none."""
_MOST_TOKENS_UNASKED = 2048
"""Far above any real question. Some encoders read 32,000, and one pasted document would then stall a service."""
_POOLINGS = {"cls": "cls", "mean": "mean", "max": "max", "lasttoken": "last"}
_OLDER_POOLING_KEY = re.compile(r"pooling_mode_(\w+?)(?:_tokens?)?")
# E5 gives its prefixes only in its model card, which a copied folder may lack.
_E5_NAME = re.compile(r"(?:^|[^a-z0-9])m?e5[-_](?:small|base|large)", re.IGNORECASE)
_E5_CARD = 'should start with "query: "'
_E5_INSTRUCTION = "Instruct: Classify the topic of the question\nQuery: "


@dataclass(frozen=True)
class Stage:
    """One module of a sentence-transformers pipeline."""

    kind: str
    folder: str


def source_of(settings: FrozenSettings) -> Source:
    return Source(settings.encoder, settings.revision)


def stages_of(source: Source) -> list[Stage]:
    """Those after the network itself. An encoder that was not made for sentences has none."""
    return [Stage(module["type"].rpartition(".")[2], module["path"]) for module in source.json("modules.json")][1:]


def pooling_config(source: Source) -> dict[str, Any]:
    folders = [stage.folder for stage in stages_of(source) if stage.kind == "Pooling"]
    if folders and not source.file(f"{folders[0]}/config.json"):
        raise ValueError(f"its {folders[0]}/config.json is missing")
    return source.json(f"{folders[0]}/config.json") if folders else {}


def resolved(settings: S) -> S:
    """The settings, with all that they leave to the encoder filled in, and pinned to the revision that said so."""
    source = Source(settings.encoder, source_of(settings).commit())
    config, own = source.config(), dict[str, Any]()
    with source.explained():
        _check_usage_is_known(source, settings)
        if settings.pooling == "auto" or (settings.pooling == "cls" and _is_a_decoder(config)):
            own["pooling"] = _pooling(source, config)
        if settings.projection is None:
            own["projection"] = "pooling" in own and any(stage.kind != "Pooling" for stage in stages_of(source))
        if settings.prefix is None:
            own["prefix"] = _prefix(source)
        limit = _token_limit(config)
        if settings.max_tokens is None:
            stated = source.json("sentence_bert_config.json").get("max_seq_length")
            own["max_tokens"] = min(stated or source.tokenizer().model_max_length, limit, _MOST_TOKENS_UNASKED)
    changes = {"max_tokens": min(settings.max_tokens or limit, limit), "revision": source.revision} | own
    filled = msgspec.structs.replace(settings, **changes, from_encoder=sorted({*settings.from_encoder, *own}))
    if filled.prefix and len(source.tokenizer()(filled.prefix)["input_ids"]) >= (filled.max_tokens or limit):
        raise RecipeError(f"The prefix {filled.prefix!r} leaves no room for a text. Raise --set max_tokens.")
    return filled


def _check_usage_is_known(source: Source, settings: FrozenSettings) -> None:
    files = {
        "pooling": ("modules.json", settings.pooling == "auto"),
        "prefix": ("config_sentence_transformers.json", settings.prefix is None),
        "max_tokens": ("sentence_bert_config.json", settings.max_tokens is None),
    }
    if unknown := [setting for setting, (file, is_open) in files.items() if is_open and not source.is_sure_of(file)]:
        raise RecipeError(
            f"The hub cannot be reached to learn how {source.name} is to be used. Connect and run this once, or state "
            f"these with --set: {', '.join(unknown)}."
        )


def _is_a_decoder(config: Any) -> bool:
    return type(config) in MODEL_FOR_CAUSAL_LM_MAPPING and type(config) not in MODEL_FOR_MASKED_LM_MAPPING


def _pooling(source: Source, config: Any) -> str:
    stated = pooling_config(source)
    older = [match[1] for key, is_on in stated.items() if is_on and (match := _OLDER_POOLING_KEY.fullmatch(key))]
    modes = stated.get("pooling_mode") or older
    modes = [modes] if isinstance(modes, str) else modes
    if not modes:
        reads_both_ways = getattr(config, "use_bidirectional_attention", False) or not _is_a_decoder(config)
        return "mean" if reads_both_ways else "last"
    if len(modes) > 1 or modes[0] not in _POOLINGS:
        raise not_supported(source, f"pools by {' and '.join(modes)}")
    return _POOLINGS[modes[0]]


def not_supported(source: Source, what: str) -> RecipeError:
    return RecipeError(f"The encoder {source.name} {what}, which farz cannot. To do without, pass --set pooling=mean.")


def _prefix(source: Source) -> str:
    """Its default prompt, or else the one for classification, or else the one for queries."""
    stated = source.json("config_sentence_transformers.json")
    prompts = {name.casefold(): prompt for name, prompt in (stated.get("prompts") or {}).items() if prompt}
    for_queries = sorted((name for name in prompts if name.endswith("query")), key=len)
    for name in ((stated.get("default_prompt_name") or "").casefold(), "classification", *for_queries):
        if name in prompts:
            return prompts[name]
    names = " ".join(Path(name).name for name in (source.name, source.json("config.json").get("_name_or_path", "")))
    if _E5_NAME.search(names):
        return _E5_INSTRUCTION if "instruct" in names else "query: "
    card = source.file("README.md")
    return "query: " if card and _E5_CARD in card.read_text("utf-8", errors="replace") else ""


def _token_limit(config: Any) -> int:
    """Some families, such as RoBERTa and MPNet, spend their first positions on padding."""
    with torch.device("meta"):
        modules = dict(body_class(config).from_config(config, trust_remote_code=False).named_modules())
    padding = getattr(modules.get("embeddings.position_embeddings"), "padding_idx", None)
    return getattr(config, "max_position_embeddings", _USUAL_TOKEN_LIMIT) - (0 if padding is None else padding + 1)


def tokenizer_definition(settings: FrozenSettings) -> str:
    """The encoder's tokenizer, as the content of a tokenizer.json."""
    source = source_of(settings)
    backend = source.tokenizer().backend_tokenizer
    with source.explained():
        if source.json("sentence_bert_config.json").get("do_lower_case"):
            backend.normalizer = normalizers.Sequence([normalizers.Lowercase(), *filter(None, [backend.normalizer])])
    return backend.to_str()
