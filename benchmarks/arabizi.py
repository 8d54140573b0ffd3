"""Put Arabic texts into Arabizi, to measure how much of a model's score survives it.

A word gets the spelling that a person gave it where the list of pairs has one. Any other is spelled by rule, with
random short vowels. People spell more freely than that, so a score on these texts is optimistic.
"""

import csv
import re
from collections import defaultdict
from pathlib import Path
from random import Random

from farz.text.folding import fold

_WORD = re.compile("[ء-ْ]+")
_SPELLINGS = {
    letters: spellings.split()
    for letters, spellings in {
        "اآ": "a", "أ": "a 2a", "إ": "e i", "ءئؤ": "2", "ب": "b", "تط": "t", "ث": "th s", "ج": "g j", "ح": "7 7 h",
        "خ": "5 kh", "دض": "d", "ذ": "z th", "ر": "r", "زظ": "z", "سص": "s", "ش": "sh sh ch", "ع": "3", "غ": "gh 8",
        "ف": "f", "ق": "2 k q", "ك": "k", "ل": "l", "م": "m", "ن": "n", "ه": "h", "ة": "a a ah", "ى": "a",
        "و": "o ou w", "ي": "i ee y e",
    }.items()
}  # fmt: skip
_SPELLINGS_OF = {letter: spellings for letters, spellings in _SPELLINGS.items() for letter in letters}
_LONG_VOWELS = "اآأإويىة"


class Speller:
    def __init__(self, pairs: Path, seed: int = 0) -> None:
        self.random, self.by_people = Random(seed), defaultdict(list)
        with pairs.open(encoding="utf-8-sig", newline="") as file:
            for pair in csv.DictReader(file):
                self.by_people[fold(pair["arabic"]).strip()].append(pair["arabizi"])

    def text(self, text: str, share: float = 1.0) -> str:
        """`share` is the chance that a word is put into Arabizi."""
        return _WORD.sub(lambda word: self.word(word[0]) if self.random.random() < share else word[0], text)

    def word(self, word: str) -> str:
        if spellings := self.by_people.get(fold(word).strip()):
            return self.random.choice(spellings)
        latin = ""
        if word.startswith("ال") and len(word) > 3:
            latin, word = self.random.choice(["el", "el", "al", "el "]), word[2:]
        letters = [letter for letter in word if letter in _SPELLINGS_OF]
        for place, letter in enumerate(letters):
            following = letters[place + 1] if place + 1 < len(letters) else None
            if letter in "وي" and (place == 0 or following == "ا"):
                latin += "w" if letter == "و" else "y"
            elif letter == "ه" and following is None and place > 1:
                latin += self.random.choice(_SPELLINGS_OF["ة"])
            else:
                latin += self.random.choice(_SPELLINGS_OF[letter])
            if following and letter not in _LONG_VOWELS and following not in _LONG_VOWELS:
                latin += self.random.choice(["", "", "a", "a", "e", "o"])
        return latin
