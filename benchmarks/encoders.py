"""farz's vectors beside those of sentence-transformers, for real encoders on `triage`'s test questions."""

from collections.abc import Iterator

import numpy as np
from common import MINILM, parser, table
from sentence_transformers import SentenceTransformer

from farz.components.encoders.settings import FrozenSettings
from farz.components.representations.frozen import FrozenEncoder
from farz.data.loading import load_examples
from farz.data.texts import Texts

ENCODERS = [MINILM, "sentence-transformers/LaBSE", "intfloat/e5-small-v2", "answerdotai/ModernBERT-base"]
N_QUESTIONS = 60


def rows(questions: list[str]) -> Iterator[list[object]]:
    texts = Texts.of_questions(questions)
    cleaned = list(map(texts.normaliser.clean, questions))  # farz masks a text and takes off its diacritics
    for name in ENCODERS:
        settings = FrozenEncoder.resolve(FrozenSettings(encoder=name, arithmetic="fp32"))
        own = FrozenEncoder.precompute(settings, texts).raw
        theirs = SentenceTransformer(name, device="cpu").encode(cleaned, prompt=settings.prefix, batch_size=4)
        usage = [settings.pooling, settings.projection, repr(settings.prefix), settings.max_tokens]
        yield [name, *usage, f"{np.abs(own - theirs).max():.0e}"]


if __name__ == "__main__":
    test = load_examples(parser(__doc__).parse_args().data / "triage/test.csv")
    header = ["encoder", "pooling", "projection", "prefix", "tokens", "largest difference"]
    table(header, rows(test.texts.questions[:N_QUESTIONS]))
