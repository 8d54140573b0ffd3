"""An encoder's files, in a folder or on the hub. Code that comes with them is never run."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import transformers
from huggingface_hub import list_repo_files, try_to_load_from_cache
from huggingface_hub.utils import enable_progress_bars
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModel, AutoModelForTextEncoding, AutoTokenizer
from transformers.utils import cached_file

from farz.errors import RecipeError

log = logging.getLogger(__name__)
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
enable_progress_bars()  # the line above also hides those of downloads
_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin", "model.safetensors.index.json")
_WITH_AN_ENCODER_HALF = ("t5", "mt5", "umt5")


@dataclass(frozen=True)
class Source:
    name: str
    revision: str = ""
    """A commit, a tag or a branch on the hub. Without one it is the newest."""

    @contextmanager
    def explained(self) -> Iterator[None]:
        name = self.name
        if not self.is_local and (name.startswith((".", "/", "~")) or "\\" in name or name.count("/") > 1):
            raise RecipeError(f"There is no encoder folder at {name}. Check the path, or give a hub id.")
        try:
            yield
        except RecipeError:
            raise
        except (OSError, ValueError, SafetensorError) as error:
            raise RecipeError(
                f"The encoder {name}{f' at the revision {self.revision}' * bool(self.revision)} cannot be had. "
                "Check its name and the connection, or give --encoder another hub id or a local folder. "
                f"farz does not run encoders that bring their own code.\ntransformers said: {error}"
            ) from None

    @property
    def is_local(self) -> bool:
        return Path(self.name).is_dir()

    @property
    def _options(self) -> dict[str, Any]:
        return {"revision": self.revision or None, "trust_remote_code": False}

    def commit(self) -> str:
        """Empty for a folder."""
        with self.explained():
            return "" if self.is_local else Path(cached_file(self.name, "config.json", **self._options)).parent.name

    def version(self) -> object:
        """Something that changes whenever the encoder's files do."""
        if not self.is_local:
            return self.commit()
        return [(file.name, file.stat().st_size, file.stat().st_mtime) for file in sorted(Path(self.name).rglob("*"))]

    def file(self, name: str) -> Path | None:
        """None if the encoder has no such file."""
        path = cached_file(self.name, name, _raise_exceptions_for_missing_entries=False, **self._options)
        return Path(path) if path else None

    def is_sure_of(self, name: str) -> bool:
        """Without a connection, a file that was never fetched looks like one that the encoder does not have."""
        if self.is_local or self.file(name) or try_to_load_from_cache(self.name, name, revision=self.revision or None):
            return True
        try:
            return name not in _listed_files(self.name, self.revision)
        except Exception:  # the errors of whichever HTTP library the hub's client uses
            return False

    def json(self, name: str) -> Any:
        path = self.file(name)
        return json.loads(path.read_bytes()) if path else {}

    def config(self) -> Any:
        with self.explained():
            config = AutoConfig.from_pretrained(self.name, **self._options)
        if config.is_encoder_decoder and config.model_type not in _WITH_AN_ENCODER_HALF:
            raise RecipeError(f"{self.name} is a {config.model_type} model, which writes text. Choose an encoder.")
        return config

    def tokenizer(self) -> Any:
        with self.explained():
            tokenizer = AutoTokenizer.from_pretrained(self.name, config=self.config(), **self._options)
        if not hasattr(tokenizer, "backend_tokenizer") or len(tokenizer) <= len(tokenizer.all_special_ids):
            raise RecipeError(f"The encoder {self.name} has no tokenizer.json or vocab.txt. Use one that has.")
        return tokenizer

    def body(self, config: Any, **options: Any) -> tuple[Any, list[str]]:
        """The network, and the names of the weights that its files lack."""
        if not self.is_local and not any(
            isinstance(try_to_load_from_cache(self.name, file, revision=self.revision or None), str)
            for file in _WEIGHT_FILES
        ):
            log.info("Downloading the encoder %s. It is kept for later runs.", self.name)
        body, report = body_class(config).from_pretrained(
            self.name, config=config, output_loading_info=True, **self._options, **options
        )
        return body, [key for key in report["missing_keys"] if "pooler" not in key]


@cache
def _listed_files(name: str, revision: str) -> list[str]:
    return list_repo_files(name, revision=revision or None)


def body_class(config: Any) -> Any:
    return AutoModelForTextEncoding if config.model_type in _WITH_AN_ENCODER_HALF else AutoModel
