"""Where farz keeps what it makes from its own files on first use, and how it tells that those have changed."""

import hashlib
from pathlib import Path

_PACKAGE = Path(__file__).parent


def cache_path(name: str) -> Path:
    import platformdirs

    return platformdirs.user_cache_path("farz", appauthor=False) / name


def source_hash(*folders: str) -> str:
    """Of the code and the tables in some folders of the package, or else in all of it."""
    digest = hashlib.sha256()
    for folder in folders or (".",):
        for path in sorted(path for path in (_PACKAGE / folder).rglob("*") if path.suffix in (".py", ".csv", ".toml")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
