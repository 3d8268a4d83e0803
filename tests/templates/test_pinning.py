import hashlib

import pytest

from outlade.errors import CheckError, InputError
from outlade.templates import pinning
from outlade.templates.pinning import pin_template


def pin(tmp_path, files, copy="copy"):
    for name, content in files.items():
        path = tmp_path / "own" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return pin_template(tmp_path / "own" / "main.typ", tmp_path / copy)


def test_only_what_a_template_names_is_pinned(tmp_path):
    files = {
        "main.typ": 'A 5" disk #import "parts/head.typ": *\n#image("logos/" + brand + ".svg")\n'
        '#"a.b".split(".") #read("../outside.txt") #"/" #"' + "é" * 200 + '"',
        "parts/head.typ": '#include "../main.typ" #read("/terms.txt") #read("near.txt")',
        "parts/near.txt": "near",
        "parts/unused.txt": "unused",
        "terms.txt": "terms",
        "logos/a.svg": "<svg/>",
        "logos/.DS_Store": "",
        "fonts/own.ttf": "font",
        "outlade.toml": "secret",
        "../outside.txt": "outside",
    }
    named = [
        "main.typ",
        "parts/head.typ",
        "parts/near.txt",
        "terms.txt",
        "logos/a.svg",
        "fonts/own.ttf",
    ]
    template = pin(tmp_path, files)
    assert template.files == {n: hashlib.sha256(files[n].encode()).hexdigest() for n in named}
    template.require_unchanged()


def test_the_digest_follows_every_file_and_a_changed_copy_is_noticed(tmp_path):
    first = pin(tmp_path, {"main.typ": '#read("a.txt")', "a.txt": "1"})
    assert pin(tmp_path, {}, "same").digest == first.digest
    assert pin(tmp_path, {"a.txt": "2"}, "other").digest != first.digest
    (first.folder / "a.txt").write_text("2")
    with pytest.raises(CheckError, match="not the one"):
        first.require_unchanged()


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ({"main.typ": '#import "@preview/cetz:0.3.0": *'}, "template_imports_package"),
        (
            {"main.typ": '#import "b.typ"', "b.typ": '#include "@a/b:1.0.0"'},
            "template_imports_package",
        ),
        ({"main.typ": "Café".encode("utf-16")}, "bad_template"),
        ({"main.typ": '"a/"', "a/1": "", "a/2": "", "a/3": ""}, "template_too_large"),
        ({"other.typ": ""}, "bad_path"),
    ],
)
def test_refusals(tmp_path, monkeypatch, files, code):
    monkeypatch.setattr(pinning, "MAX_FILES", 3)
    with pytest.raises(InputError) as caught:
        pin(tmp_path, files)
    assert caught.value.code == code


def test_a_package_in_a_comment_is_no_import(tmp_path):
    assert pin(tmp_path, {"main.typ": '// #import "@preview/cetz:0.3.0"\nHello'}).files
