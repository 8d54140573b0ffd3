"""How well an explanation's top three words account for the label, beside those of leaving one word out."""

import time
from collections.abc import Iterator, Sequence

import numpy as np
from common import parser, table
from scipy.special import logit, softmax

import farz
from farz.data.loading import load_examples
from farz.data.texts import Texts
from farz.model.attribution import WordWeight

TOP = 3


def without(text: str, words: Sequence[WordWeight]) -> str:
    letters = list(text)
    for word in words:
        letters[word.start : word.end] = " " * (word.end - word.start)
    return " ".join("".join(letters).split(" "))


def measure(model: farz.Model, text: str) -> Iterator[tuple[str, list[float]]]:
    """For each way to rank the words: the label's probability without the top ones, and whether they alone keep it."""
    explanation, words = farz.explain(model, text, similar=0), dict[str, list[WordWeight]]()
    for word in explanation.words:
        words.setdefault(model.normaliser.normalise(word.word), []).append(word)
    ranked, target = list(words.values()), model.classes.find(explanation.label)
    left_out = model.output(Texts.of_questions([without(text, word) for word in ranked])).logits
    log_odds = logit(softmax(left_out.astype(float), axis=1)[:, target])
    orders = {
        "Shapley values": np.arange(len(ranked)),
        "leaving one word out": np.argsort(log_odds, kind="stable"),
        "at random": np.random.default_rng(len(text)).permutation(len(ranked)),
    }
    alone = model.classify_texts(Texts.of_questions([word[0].word for word in ranked])).predicted == target
    is_against = {"Shapley values": np.array([word[0].weight < 0 for word in ranked])}
    whole = softmax(model.output(Texts.of_questions([text])).logits.astype(float), axis=1)[0, target]
    is_against["leaving one word out"] = log_odds > logit(whole)
    for name, order in orders.items():
        top, others = ([span for at in part for span in ranked[at]] for part in (order[:TOP], order[TOP:]))
        decided = model.classify_texts(Texts.of_questions([text, without(text, top), without(text, others)]))
        inverted = (alone & is_against[name]).any() if name in is_against else np.nan
        yield name, [*decided.probabilities[:2, target], decided.predicted[2] == target, inverted]


def rows(model: farz.Model, questions: list[str]) -> Iterator[list[object]]:
    results: dict[str, list[list[float]]] = {}
    for question in questions:
        for name, figures in measure(model, question):
            results.setdefault(name, []).append(figures)
    for name, figures in results.items():
        whole, removed, kept, inverted = np.mean(figures, axis=0)
        yield [name, float(whole), float(removed), f"{kept:.1%}", None if np.isnan(inverted) else f"{inverted:.0%}"]


if __name__ == "__main__":
    folder = parser(__doc__).parse_args().data / "triage"
    trained, texts = farz.train(folder / "train.csv"), load_examples(folder / "test.csv").texts
    asked = texts.take(np.flatnonzero(texts.has_question)).questions
    header = ["top words by", "label's probability", "without them", "they alone keep the label", "inverted"]
    table(header, rows(trained, asked))
    started = time.monotonic()
    for question in asked[:50]:
        farz.explain(trained, question)
    print(f"An explanation takes {(time.monotonic() - started) / 50:.2f} s.")
