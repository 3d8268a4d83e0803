import shutil
import stat

import pytest

import outlade
from outlade.errors import CheckError, InputError
from outlade.pipeline.publish import staging
from outlade.pipeline.signing import load_signing
from outlade.pipeline.stages import make_package
from tests.support.packages import FILES, FixedFiles, package_of


@pytest.mark.parametrize("failing", ["capture", "render", "check", "seal", "publish"])
def test_a_failure_at_any_stage_leaves_nothing(tmp_path, failing):
    def progress(stage, done, total):
        assert not (tmp_path / "out").exists()
        if stage == failing:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        make_package(FixedFiles(FILES), tmp_path / "out", load_signing(), progress=progress)
    assert list(tmp_path.iterdir()) == []


def test_a_folder_that_fills_meanwhile_is_not_replaced(tmp_path):
    out = tmp_path / "out"

    def progress(stage, done, total):
        if stage == "publish":
            out.mkdir()
            (out / "notes.txt").write_text("mine")

    with pytest.raises(InputError, match="not an empty folder"):
        make_package(FixedFiles(FILES), out, load_signing(), progress=progress)
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "notes.txt"]


def test_an_empty_folder_is_used_and_stays_private(tmp_path):
    (tmp_path / "out").mkdir(mode=0o700)
    assert outlade.verify(package_of(tmp_path / "out")).ok
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o700


def test_the_current_folder_is_refused_since_a_shell_would_lose_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="--out"):
        package_of(".")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("names", [["a.csv", "A.csv"], ["verify.TXT"], ["Manifest.json"]])
def test_names_that_a_file_system_would_confuse_are_refused(tmp_path, names):
    with pytest.raises(CheckError, match="used twice"):
        package_of(tmp_path / "out", dict.fromkeys(names, b""))


def test_a_second_interrupt_does_not_cut_the_clearing_up_short(tmp_path, monkeypatch):
    def interrupted_once(*arguments, **options):
        monkeypatch.undo()
        raise KeyboardInterrupt

    def work():
        with staging(tmp_path / "out") as folders:
            (folders.scratch / "rows").write_text("private")
            monkeypatch.setattr(shutil, "rmtree", interrupted_once)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        work()
    assert list(tmp_path.iterdir()) == []
