"""The writer behind every file that the package replaces."""

import errno
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from tapewright.atomic import replacing
from tapewright.errors import UsageError


def write(path, error=None):
    with replacing(path) as stream:
        stream.write(b"new")
        if error:
            raise error


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "file").write_bytes(b"earlier")
    return path


@pytest.mark.parametrize(
    ("error", "raised"),
    [(OSError(errno.ENOSPC, "No space"), UsageError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failure_leaves_the_earlier_file_and_nothing_else(file, error, raised):
    with pytest.raises(raised):
        write(file, error)
    assert {path: path.read_bytes() for path in file.parent.iterdir()} == {file: b"earlier"}


def test_a_link_stays_a_link_and_its_file_keeps_mode_and_owner(file):
    (link := file.with_name("link")).symlink_to("file")
    owner = (1234, 5678) if os.getuid() == 0 else (os.getuid(), os.getgid())
    os.chown(file, *owner)
    file.chmod(0o750)
    write(link)
    assert (link.is_symlink(), file.read_bytes()) == (True, b"new")
    assert (stat.S_IMODE(file.stat().st_mode), file.stat().st_uid, file.stat().st_gid) == (0o750, *owner)


def test_a_new_file_is_like_any_other_however_long_its_name(file):
    write(new := file.with_name("n" * 255))
    assert new.stat().st_mode == file.stat().st_mode


def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(pipe)
        assert (reader.read(), pipe.is_fifo()) == (b"new", True)


def test_standard_output_is_written_to_wherever_it_leads(file):
    program = (
        "import pathlib, tapewright.atomic as atomic\n"
        "with atomic.replacing(pathlib.Path('/dev/stdout')) as stream: stream.write(b' new')"
    )
    assert subprocess.check_output([sys.executable, "-c", program]) == b" new"
    with file.open("ab") as log:
        subprocess.run([sys.executable, "-c", program], stdout=log, check=True)
    assert file.read_bytes() == b"earlier new"


@pytest.mark.parametrize("name", [".", "missing/file", "file/below", "loop"])
def test_an_impossible_path_is_explained(file, name):
    file.with_name("loop").symlink_to("loop")
    with pytest.raises(UsageError, match="cannot write"):
        write(Path(file.parent, name))
    assert {path.name for path in file.parent.iterdir()} == {"file", "loop"}
