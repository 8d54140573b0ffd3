"""Run `farz compare` on one set, with MiniLM standing in for the papers' encoders, scaled down for two cores.

The papers' learning rates are for encoders five times the size, so each paper's rate is first chosen from a
grid, on validation rows of the training file. Further options go to `farz compare`.
"""

from pathlib import Path

import tomli_w
from common import MINILM, parser

import farz
from farz import recipes
from farz.cli.main import main
from farz.errors import TrainingError

SCALED_DOWN = {"epochs": 4, "freeze_layers": 6, "max_tokens": 128, "attention_dropout": False}
# MetaSwarm's batches are 16 times as large, so it takes far fewer steps and needs higher rates.
RATES = {
    "hybridmed": [{"lr": 1e-4, "head_lr": 1e-3}, {"lr": 3e-4, "head_lr": 1e-3}],
    "metaswarm": [{"lr": 3e-4, "head_lr": 1e-2}, {"lr": 1e-3, "head_lr": 1e-2}],
}


def choose_rate(paper: str, train: Path, out: Path, priors: str) -> dict[str, float]:
    def validation_score(rate: dict[str, float]) -> float:
        try:
            model = farz.train(
                train, paper, encoder=MINILM, settings=SCALED_DOWN | rate, priors=priors, checkpoints=out / "encoders"
            )
        except TrainingError:
            return 0.0
        score = next(iter(model.training["validation"].values()))["macro_f1"]
        print(f"{paper} {rate}: validation macro-F1 {score:.3f}", flush=True)
        return score

    kept = out / f"{paper}-rate.toml"
    if not kept.exists():
        kept.write_text(tomli_w.dumps(max(RATES[paper], key=validation_score)))
    return recipes.read_toml(kept)


def run() -> int:
    arguments = parser(__doc__)
    arguments.add_argument("set")
    arguments.add_argument("--out", type=Path, required=True)
    arguments.add_argument("--recipes", default=",".join(name for name in recipes.names() if name != "best"))
    arguments.add_argument("--priors", default="train")
    args, further = arguments.parse_known_args()
    train, test = (args.data / args.set / f"{part}.csv" for part in ("train", "test"))
    args.out.mkdir(parents=True, exist_ok=True)
    files = []
    for name in args.recipes.split(","):
        recipe = recipes.load(name)
        if not any(getattr(part, "optional", False) for part in recipe.encoders.values()):  # `best` scales itself
            settings = {key: value for key, value in SCALED_DOWN.items() if recipe.has_setting(key)}
            if recipe.has_setting("lr"):
                settings |= choose_rate(
                    "metaswarm" if name == "metaswarm" else "hybridmed", train, args.out, args.priors
                )
            recipe = recipe.changed(settings | ({"prefix": ""} if recipe.encoders else {}))
        files.append(args.out / f"{recipe.name}.toml")
        files[-1].write_text(tomli_w.dumps(recipe.to_dict()))
    listed = ",".join(map(str, files))
    options = ["--test", test, "--recipes", listed, "--encoder", MINILM, "--priors", args.priors, "--out", args.out]
    return main(["compare", str(train), *map(str, options), *further])


if __name__ == "__main__":
    raise SystemExit(run())
