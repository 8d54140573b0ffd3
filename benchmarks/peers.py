"""The systems that farz is measured against, each usable as a process of its own.

python peers.py train PEER DATA.csv MODEL | predict PEER MODEL DATA.csv OUT.csv | serve PEER MODEL PORT
"""

import csv
import pickle
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from farz.text.normaliser import VERSIONS, normalise

PEERS = ("plain-svm", "fasttext", "tuned-svm")
FASTTEXT_THREADS = 10
"""With fewer, fastText 0.9.2 leaves part of its vectors without their random start."""
FASTTEXT_SETTINGS = {"lr": 1.0, "minn": 3, "maxn": 5, "dim": 50, "bucket": 500_000}


def columns(path: str | Path) -> tuple[list[str], list[str]]:
    with open(path, encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return [row["text"] for row in rows], [row["category"] for row in rows]


def fasttext_file(path: Path, texts: Iterable[str], labels: Iterable[str]) -> str:
    lines = (f"__label__{label.encode().hex()} {normalise(text)}\n" for text, label in zip(texts, labels, strict=True))
    path.write_text("".join(lines), "utf-8")
    return str(path)


def train(
    peer: str, data: str | Path, model: str | Path, seed: int = 42, settings: Mapping[str, Any] = FASTTEXT_SETTINGS
) -> None:
    """The `settings` are fastText's."""
    texts, labels = columns(data)
    if peer == "fasttext":
        import fasttext

        lines = fasttext_file(Path(f"{model}.txt"), texts, labels)
        fasttext.train_supervised(lines, thread=FASTTEXT_THREADS, seed=seed, verbose=0, **settings).save_model(
            str(model)
        )
        return
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.svm import LinearSVC

    if peer == "plain-svm":
        pipeline = make_pipeline(TfidfVectorizer(), LinearSVC(random_state=seed))
    else:
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, token_pattern=r"\S+")
        letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True)
        pipeline = make_pipeline(
            make_union(words, letters), LinearSVC(C=0.5, class_weight="balanced", random_state=seed)
        )
        texts = list(map(normalise, texts))
    Path(model).write_bytes(pickle.dumps(pipeline.fit(texts, labels)))


def on_one_line(text: str) -> str:
    return text.replace("\n", " ")


def fasttext_classifier(fitted: Any, prepare: Callable[[str], str]) -> Callable[[list[str]], list[str]]:
    def classify(texts: list[str]) -> list[str]:
        labels, _ = fitted.predict(list(map(prepare, texts)))
        return [bytes.fromhex(label.removeprefix("__label__")).decode() for (label,) in labels]

    return classify


def load(peer: str, model: str | Path) -> Callable[[list[str]], list[str]]:
    if peer in ("fasttext", "raw-fasttext"):
        import fasttext

        return fasttext_classifier(fasttext.load_model(str(model)), normalise if peer == "fasttext" else on_one_line)
    pipeline = pickle.loads(Path(model).read_bytes())
    return lambda texts: pipeline.predict(texts if peer == "plain-svm" else list(map(normalise, texts))).tolist()


def predict(peer: str, model: str, data: str, out: str) -> None:
    Path(out).write_text("\n".join(load(peer, model)(columns(data)[0])), "utf-8")


def serve(peer: str, model: str, port: str) -> None:
    import uvicorn
    from fastapi import FastAPI

    app, classify = FastAPI(), load(peer, model)

    @app.post("/v1/predict")
    def answer(body: dict[str, list[str]]) -> dict[str, list[str]]:
        return {"predictions": classify(body["texts"])}

    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="warning")


if __name__ == "__main__":
    # A process is timed, so it gets the quickest of farz's normalisers. Scores are measured with the latest.
    normalise = VERSIONS[1].normalise  # noqa: F811
    {"train": train, "predict": predict, "serve": serve}[sys.argv[1]](*sys.argv[2:])
