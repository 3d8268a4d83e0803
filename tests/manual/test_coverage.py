"""Whatever a user can meet stands in the manual."""

import ast
import re
import typing

import click
import pytest

from outlade.cli.main import outlade
from outlade.config.base import Settings
from outlade.config.file import Config
from outlade.service.startup import open_service
from outlade.web.app import build_app
from tests.support.tools import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)
CODE_SPANS = "\n".join(re.findall(r"```.*?```|`[^`]+`", MANUAL, re.S))


def undocumented(names):
    assert len(names) > 10
    return sorted(n for n in names if not re.search(rf"(?<![\w-]){re.escape(n)}\b", CODE_SPANS))


def commands(command=outlade, path=()):
    context = click.Context(command)
    if path:
        yield " ".join(path), command
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), (*path, name))


def settings(model=Config):
    for name, field in model.model_fields.items():
        yield name
        for kind in (field.annotation, *typing.get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Settings):
                yield from settings(kind)


def codes():
    """Each literal given as the `code` of an error, a notice, or a function that makes one."""
    trees = [ast.parse(path.read_text()) for path in (ROOT / "src").rglob("*.py")]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    positions = {"Notice": 0, "Problem": 1}
    for node in nodes:
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("__"):
            names = [argument.arg for argument in node.args.args if argument.arg != "self"]
            positions |= {node.name: names.index("code")} if "code" in names else {}
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        name = ast.unparse(call.func).rpartition(".")[2]
        position = 0 if name.endswith("Error") and len(call.args) == 3 else positions.get(name)
        if position is not None and position < len(call.args):
            code = getattr(call.args[position], "value", None)
            if isinstance(code, str) and re.fullmatch("[a-z0-9_]+", code):
                yield code


def test_commands():
    assert undocumented({name for name, _ in commands()}) == []


def test_options():
    options = [p for _, c in commands() for p in c.params if isinstance(p, click.Option)]
    assert undocumented({max(o.opts, key=len) for o in options if not o.hidden}) == []


def test_settings():
    assert undocumented(set(settings())) == []


def test_error_and_notice_codes():
    assert undocumented(set(codes())) == []


def test_routes():
    with open_service(Config()) as service:
        paths = build_app(service).openapi()["paths"]
    routes = {(method.upper(), path) for path, methods in paths.items() for method in methods}
    assert len(routes) > 10
    for method, path in routes:
        pattern = re.sub(r"\\\{.*?\\\}", r"[^/ `]+", re.escape(path))
        assert re.search(rf"{method} {pattern}(?![\w/])", CODE_SPANS), (method, path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]+`", "", page.read_text(), flags=re.S)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
