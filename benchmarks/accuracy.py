"""Test macro-F1 of the default recipe beside the peers, on every set, in one run."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import peers
from common import SETS, parser, table
from sklearn.metrics import f1_score

import farz
from farz.text import template

TARGETS = dict(zip(SETS, (0.69, 0.51, 0.68, 0.887, 0.621), strict=True))


def rows(data: Path, scratch: Path) -> Iterator[list[object]]:
    main = []
    for name in SETS:
        train, model = data / name / "train.csv", farz.train(data / name / "train.csv")
        systems = []
        for peer in peers.PEERS:
            peers.train(peer, train, scratch / peer, 25 if name == "urdu" else 50)
            systems.append(peers.load(peer, scratch / peer))
        systems.append(lambda texts, model=model: [str(one.label) for one in model.predict(texts)])
        texts, labels = peers.columns(data / name / "test.csv")
        tests = {name: (texts, labels)}
        if any(template.split(text)[1] for text in texts):
            tests[f"{name}, bare questions"] = [template.split(text)[0] for text in texts], labels
        for other in sorted((data / name).glob("test-*.csv")):
            tests[f"{name}, {other.stem[5:]}"] = peers.columns(other)
        for title, (texts, labels) in tests.items():
            scores = [
                float(f1_score(labels, system(texts), labels=sorted(set(labels)), average="macro"))
                for system in systems
            ]
            main += [[*scores, TARGETS[name]]] * (title == name)
            yield [title, *scores, TARGETS.get(title)]
    yield ["mean of the five", *(sum(column) / len(main) for column in zip(*main, strict=True))]


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        table(["set", *peers.PEERS, "fast", "target"], rows(parser(__doc__).parse_args().data, Path(folder)))
