"""A table as a reply."""

from pathlib import Path
from typing import Any

from fastapi import Response

FILE: dict[int | str, dict[str, Any]] = {200: {"content": {"application/octet-stream": {}}, "description": "A table"}}


def download(path: Path) -> Response:
    return Response(
        path.read_bytes(),
        media_type="application/octet-stream",
        headers={"Content-Disposition": f'attachment; filename="{path.name}"'},
    )
