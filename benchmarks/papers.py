"""Run `farz compare` on one set, with MiniLM standing in for the papers' encoders, scaled down for two cores.

The papers' learning rates are for encoders five times the size, so each paper's rate is first chosen on
validation rows of the training file. Further options go to `farz compare`.
"""

from functools import cache
from pathlib import Path
from typing import Any

import tomli_w
from common import MINILM, parser

import farz
from farz import recipes
from farz.cli.main import main
from farz.errors import TrainingError
from farz.settings import read_toml

SCALED_DOWN = {"epochs": 4, "max_tokens": 128, "attention_dropout": False}
RATES = (1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3)
# MetaSwarm's batches are 16 times as large, so it takes far fewer steps and needs higher rates.
FIRST_RATES = {"hybridmed": {"lr": 1e-4, "head_lr": 1e-3}, "metaswarm": {"lr": 3e-4, "head_lr": 1e-2}}


def choose_rate(paper: str, train: Path, out: Path, priors: str, scaled: dict[str, Any]) -> dict[str, float]:
    """Walk along RATES until both neighbours score lower."""
    first = FIRST_RATES[paper]

    @cache
    def validation_score(at: int) -> float:
        settings = scaled | first | {"lr": RATES[at]}
        try:
            model = farz.train(
                train, paper, encoder=MINILM, settings=settings, priors=priors, checkpoints=out / "encoders"
            )
        except TrainingError:
            return 0.0
        score = next(iter(model.training["validation"].values()))["macro_f1"]
        print(f"{paper} at lr {RATES[at]}: validation macro-F1 {score:.3f}", flush=True)
        return score

    kept = out / f"{paper}-rate.toml"
    if not kept.exists():
        at = RATES.index(first["lr"])
        for step in (1, -1):
            while 0 <= at + step < len(RATES) and validation_score(at) < validation_score(at + step):
                at += step
        kept.write_text(tomli_w.dumps(first | {"lr": RATES[at]}))
    return read_toml(kept)


def run() -> int:
    arguments = parser(__doc__)
    arguments.add_argument("set")
    arguments.add_argument("--out", type=Path, required=True)
    arguments.add_argument("--recipes", default=",".join(name for name in recipes.names() if name != "best"))
    arguments.add_argument("--priors", default="train")
    arguments.add_argument("--freeze-layers", type=int, default=6, help="0 tunes every layer, as `best` does")
    args, further = arguments.parse_known_args()
    scaled = SCALED_DOWN | (
        {"freeze_layers": args.freeze_layers} if args.freeze_layers else {"freeze_embeddings": True}
    )
    train, test = (args.data / args.set / f"{part}.csv" for part in ("train", "test"))
    args.out.mkdir(parents=True, exist_ok=True)
    files = []
    for name in args.recipes.split(","):
        recipe = recipes.load(name)
        if not any(getattr(part, "optional", False) for part in recipe.encoders.values()):  # `best` scales itself
            settings = {key: value for key, value in scaled.items() if recipe.has_setting(key)}
            if recipe.has_setting("lr"):
                paper = "metaswarm" if name == "metaswarm" else "hybridmed"
                settings |= choose_rate(paper, train, args.out, args.priors, scaled)
            recipe = recipe.changed(settings | ({"prefix": ""} if recipe.encoders else {}))
        files.append(args.out / f"{recipe.name}.toml")
        files[-1].write_text(recipes.to_toml(recipe.to_dict()))
    listed = ",".join(map(str, files))
    options = ["--test", test, "--recipes", listed, "--encoder", MINILM, "--priors", args.priors, "--out", args.out]
    return main(["compare", str(train), *map(str, options), *further])


if __name__ == "__main__":
    raise SystemExit(run())
