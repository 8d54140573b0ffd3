"""The README and the manual are true: their examples run, and their links, settings and defaults exist."""

import inspect
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import textwrap
import tomllib
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest
from conftest import ROOT, TEST, TRAIN
from msgspec import structs

import farz
from farz import recipes
from farz.cli import parser
from farz.components import registry

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "sample/README.md"])
BLOCK = re.compile(r"^```(\w+)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# farz is installed already, so only a package that a page builds is really installed. curl waits for its server.
SHELL = """
set -euo pipefail
python3() { [ "$2" = venv ] || command python3 "$@"; }
make() { grep -q "^$1:" "$FARZ_ROOT/Makefile"; }
pip() {
  case "$2" in
    ./*) python -m pip install --quiet --no-index --no-deps --no-build-isolation --target "$PYTHONPATH" "$2" ;;
  esac
}
curl() { command curl --silent --show-error --fail --noproxy '*' --retry 60 --retry-delay 1 --retry-connrefused "$@"; }
"""


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    return [(language, options.strip(), code) for language, options, code in BLOCK.findall(page.read_text("utf-8"))]


def runnable(page):
    """The benchmarks need data that is not part of farz."""
    has_code = any(language in ("sh", "python") and not options for language, options, _ in blocks(page))
    return has_code and page.name != "benchmarks.md"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def script_of(page, folder):
    """The page's shell blocks in order, and then its Python blocks as one program. Its files are written first."""
    shell, python = [SHELL], []
    for language, options, code in blocks(page):
        if title := re.fullmatch('title="(.+)"', options):
            (path := folder / title[1]).parent.mkdir(exist_ok=True)
            path.write_text(code, "utf-8")
        elif not options and language in ("sh", "python"):
            (shell if language == "sh" else python).append(code)
    (folder / "example.py").write_text("\n".join(python), "utf-8")
    port = free_port()
    script = "\n".join([*shell, "python example.py"]).replace("farz serve ", f"farz serve --port {port} ")
    return script.replace("localhost:8000", f"localhost:{port}").replace("8786", free_port())


@pytest.fixture
def clone(tmp_path, tiny_encoder):
    """What a reader has: the sample, two files of their own, and a stand-in for the encoder of `best`."""
    shutil.copytree(ROOT / "sample", tmp_path / "sample")
    pl.read_csv(TRAIN, infer_schema=False).write_excel(tmp_path / "questions.xlsx")
    pl.read_csv(TEST, infer_schema=False).drop("category").write_excel(tmp_path / "new.xlsx")
    shutil.copytree(tiny_encoder, tmp_path / recipes.load("best").encoders["encoder"].encoder)
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/activate").touch()
    return tmp_path


@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=name_of)
def test_the_examples_run(page, clone):
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(clone / "installed"),
        "FARZ_ROOT": str(ROOT),
        "FARZ_TOKEN": "",
    }
    with (clone / "output.txt").open("w") as output:
        command = ["bash", "-c", script_of(page, clone)]
        shell = subprocess.Popen(
            command, cwd=clone, env=environment, stdout=output, stderr=output, start_new_session=True
        )
        try:
            status = shell.wait(300)
        finally:
            with suppress(ProcessLookupError):  # the page's own servers, if it started any
                os.killpg(shell.pid, signal.SIGKILL)
    assert status == 0, (clone / "output.txt").read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_commands_use_options_recipes_and_extras_that_exist(page):
    commands = "\n".join(code for language, _, code in blocks(page) if language == "sh").replace("\\\n", " ")
    for command in re.findall(r"(?:^|-m )farz ([^&>\n]*)", commands, re.MULTILINE):
        args = parser.build().parse_args(shlex.split(command, comments=True))
        if getattr(args, "recipe", None) in recipes.names():
            recipes.load(args.recipe).changed(dict(map(recipes.parse_setting, args.set)))
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    for listed in re.findall(r'pip install (?:-e )?"\.\[(.*?)\]"', page.read_text("utf-8")):
        assert set(listed.split(",")) <= extras.keys()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in headings], anchor


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_row_of_a_table_is_whole(page):
    for table in re.findall(r"(?:^\|.*\n)+", page.read_text("utf-8"), re.MULTILINE):
        assert len({len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()}) == 1, table


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [name_of(page) for page in ROOT.glob("docs/**/*.md") if name_of(page) not in readme] == []


@pytest.mark.parametrize("name", [*registry.BUILT_IN, "blend", "validation"])
def test_the_reference_gives_every_setting_with_its_default(name):
    sections = {"blend": recipes.BlendSettings, "validation": recipes.ValidationSettings}
    settings = sections.get(name) or registry.find(name).Settings
    inherited = {"kind", "learn_names", "head", "on", "weight"}
    if name == "tuned":
        inherited |= set(registry.find("frozen").Settings.__struct_fields__)
    defaults = {
        key: str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in structs.asdict(settings()).items()
        if key not in inherited
    }
    reference = (ROOT / "docs/reference/recipes.md").read_text("utf-8")
    section = reference.partition(f"### `{name}`")[2].partition("\n#")[0]
    documented = {}
    for keys, values in re.findall(r"^\| (`.*?`) \|(.*?)\|", section, re.MULTILINE):
        documented |= zip(re.findall("`(.*?)`", keys), values.strip().split(", "), strict=True)
    assert documented == defaults


def public_callables():
    for name in farz.__all__:
        if name not in ("FarzError", "Model", "Prediction"):
            yield getattr(farz, name)
    yield from (getattr(farz.Model, name) for name in ("predict", "save", "with_policy", "with_llm", "with_vectors"))
    yield from (getattr(farz.FarzClassifier, name) for name in ("fit", "predict", "predict_proba"))
    yield from (farz.components.register, farz.testing.check_component, farz.metrics.scores.paired_difference)


@pytest.mark.parametrize("function", list(public_callables()), ids=lambda function: function.__qualname__)
def test_every_public_parameter_is_documented(function):
    arguments = textwrap.dedent(inspect.getdoc(function).partition("Args:\n")[2])
    parameters = [name for name in inspect.signature(function).parameters if name != "self"]
    assert re.findall(r"^(\w+):", arguments, re.MULTILINE) == parameters
