"""A folder's files are those that Git does not ignore. Git itself is the judge of each expectation."""

import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from tapewright.settings.files import discover
from tapewright.settings.silencing import Silencer

FILES = ["a.py", "b_gen.py", "n.ipynb", "src/a.py", "src/n.ipynb", "src/lib/b_gen.py", "src/lib/é [1].py"]
FILES += ["data/a.py", "data/src/a.py", "lib/a.py"]
PATTERNS = "* !*/ !**/ !*.py *.py /* !/src !src/ src/* !src/** !src/lib data/ !data/a.py lib /lib *_gen.py"
PATTERNS += " **/lib src/**/*.py !a.py /a.py *.ipynb */ src/lib/ [ab]*.py"


@pytest.fixture(autouse=True)
def own_git_settings(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_CONFIG"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    (home / ".gitconfig").write_text("[user]\nname = A\nemail = a@example.org\n")


def git(*arguments):
    return subprocess.run(["git", *arguments], capture_output=True, text=True, check=True).stdout


def found(folder="."):
    return {os.path.relpath(path) for path in discover([Path(folder)], Silencer(), force_exclude=False)}


def kept_by_git():
    return set(git("ls-files", "-zco", "--exclude-standard", "*.py", "*.ipynb").split("\0")) - {""}


@pytest.mark.parametrize("seed", range(25))
def test_patterns_mean_what_they_mean_to_git_also_without_it(project, monkeypatch, seed):
    chance = random.Random(seed)
    outer, inner = ("\n".join(chance.sample(PATTERNS.split(), count)) for count in (4, 1))
    project(dict.fromkeys(FILES, "") | {".gitignore": outer if seed else "*\n!*/\n!*.py"})
    project({"src/.gitignore": inner})
    git("init")
    expected = kept_by_git()
    assert found() == expected
    monkeypatch.setenv("PATH", "")
    assert found() == expected
    shutil.rmtree(".git")
    assert found() == expected


def test_the_exclude_setting_takes_the_whitelist_form(project):
    project(dict.fromkeys(FILES, "") | {"pyproject.toml": "tool.tapewright.exclude = ['*', '!*/', '!a.py']"})
    assert found() == {name for name in FILES if name.endswith("a.py")}


def test_global_excludes_count_and_a_tracked_file_is_never_ignored(project):
    project(dict.fromkeys(["a.py", "mine.py", "local.py", "runs/kept.py", "runs/other.py"], ""))
    git("init")
    project({".gitignore": "runs/", ".git/info/exclude": "local.py", Path.home() / "ignored": "mine.py"})
    git("config", "--global", "core.excludesFile", "~/ignored")
    git("add", "--force", "runs/kept.py")
    assert found() == kept_by_git() == {"a.py", "runs/kept.py"}


@pytest.mark.parametrize("is_submodule", [False, True])
def test_a_repository_within_another_has_its_own_rules(project, monkeypatch, is_submodule):
    project(dict.fromkeys(["a_gen.py", "inner/a_gen.py", "inner/own.py", "old/inner/a.py"], ""))
    project({".gitignore": "*_gen.py\nold/", "inner/.gitignore": "own.py"})
    for folder in (".", "inner", "old/inner"):
        git("init", folder)
    if is_submodule:
        git("-C", "inner", "commit", "--allow-empty", "--message", "Start")
        git("submodule", "add", "./inner", "inner")
        git("submodule", "absorbgitdirs")
    monkeypatch.setenv("GIT_DIR", str(Path(".git").resolve()))  # as in a hook
    assert found() == found("inner") == {"inner/a_gen.py"}


def test_a_folder_that_is_named_is_wanted_though_git_ignores_it(project):
    project(dict.fromkeys(["runs/a/b.py", "runs/a/c.py", "made/a_gen.py"], ""))
    project({".gitignore": "runs/\n*_gen.py", "runs/a/.gitignore": "c.py"})
    git("init")
    assert found("runs") == found("runs/a") == {"runs/a/b.py"}
    assert found() == found("made") == set()


def test_the_repositorys_file_monitor_is_not_run(project):
    project({"a.py": "", ".gitignore": "a.py"})
    git("init")
    git("add", "--force", "a.py")
    git("config", "core.fsmonitor", "touch ran #")
    assert (found(), Path("ran").exists()) == ({"a.py"}, False)
    kept_by_git()
    assert Path("ran").exists()


def test_an_ignore_file_that_the_clone_lacks_is_not_fetched(project):
    project({"a.py": "", ".gitignore": "b.py"})
    git("init")
    git("add", ".")
    git("update-index", "--skip-worktree", ".gitignore")
    blob = git("hash-object", ".gitignore").strip()
    for file in (".gitignore", f".git/objects/{blob[:2]}/{blob[2:]}"):
        Path(file).unlink()
    for key, value in {"url": ".", "promisor": "true", "uploadpack": "touch ran #"}.items():
        git("config", f"remote.origin.{key}", value)
    assert (found(), Path("ran").exists()) == ({"a.py"}, False)
    subprocess.run(["git", "cat-file", "-e", blob], capture_output=True, check=False)
    assert Path("ran").exists()
