import errno
import io
import json
import os
import tracemalloc
import zipfile

import numpy as np
import pytest

from tapewright.errors import UsageError
from tapewright.rl.runs.archive import DamagedError, read_archive, reading, write_archive

ONE_ARRAY = {"dict": {"a": {"array": "a"}}}


def npy(shape, data=b"", dtype="|u1"):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": dtype, "fortran_order": False, "shape": shape})
    return file.getvalue() + data


def forge(path, state=ONE_ARRAY, array=b"", compression=zipfile.ZIP_STORED, **declared):
    index = json.dumps({"format": 1, "state": state}).encode()
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("index.npy", npy((len(index),), index))
        archive.writestr("a.npy", array)
        for name, value in declared.items():
            setattr(archive.getinfo("a.npy"), name, value)
    return path


@pytest.fixture
def saved(tmp_path):
    write_archive(path := tmp_path / "saved.npz", {"a": [np.arange(3), (np.float32(2), None)]})
    return path


def test_format_1_is_read_even_if_it_was_zipped_again(tmp_path):
    path = forge(tmp_path / "a.npz", array=npy((2,), b"\1\2"), compression=zipfile.ZIP_DEFLATED)
    assert read_archive(path)["a"].tolist() == [1, 2]


DAMAGE = {
    "huge shape": lambda: {"array": npy((10**13,))},
    "huge shape of nothing": lambda: {"array": npy((10**13,), dtype="|V0")},
    "huge shape and member": lambda: {"array": npy((10**13,)), "file_size": 10**13 + 128},
    "huge header": lambda: {"array": b"\x93NUMPY\2\0\xff\xff\xff\xff"},
    "tangled header": lambda: {"array": b"\x93NUMPY\1\0\0\x20" + b"-" * 8191 + b"1"},
    "inflates": lambda: {"array": npy((2**24,), bytes(2**24)), "compression": zipfile.ZIP_DEFLATED},
    "inflates in secret": lambda: {"array": bytes(2**24), "compression": zipfile.ZIP_BZIP2, "file_size": 200},
    "one array many times": lambda: {
        "state": {"dict": {"a": {"list": [{"array": "a"}] * 1000}}},
        "array": npy((10**5,), bytes(10**5)),
    },
    "missing array": lambda: {"state": {"dict": {"a": {"array": "b"}}}},
    "a list for a state": lambda: {"state": {"list": []}},
    "no state": lambda: {"state": None},
    "unknown kind": lambda: {"state": {"set": []}},
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_found_with_little_memory(tmp_path, damage):
    path = forge(tmp_path / "a.npz", **DAMAGE[damage]())
    tracemalloc.start()
    try:
        with pytest.raises(DamagedError, match=r"a\.npz is damaged"):
            read_archive(path)
        assert tracemalloc.get_traced_memory()[1] < 2**21
    finally:
        tracemalloc.stop()


def test_no_wrong_byte_changes_what_is_read(saved):
    data, expected = saved.read_bytes(), repr(read_archive(saved))
    for index in range(0, len(data), 3):
        saved.write_bytes(data[:index] + bytes([data[index] ^ 0xFF]) + data[index + 1 :])
        try:
            found = repr(read_archive(saved))
        except DamagedError:
            continue
        assert found == expected


@pytest.mark.parametrize(
    ("trouble", "raised"),
    [
        (MemoryError(), MemoryError),
        (OSError(errno.ENOMEM, os.strerror(errno.ENOMEM)), MemoryError),
        (OSError(errno.EMFILE, os.strerror(errno.EMFILE)), UsageError),
    ],
)
def test_the_machines_trouble_is_not_damage(saved, monkeypatch, trouble, raised):
    def fail(*arguments, **options):
        raise trouble

    monkeypatch.setattr(np.lib.format, "read_array", fail)
    with pytest.raises(raised) as caught:
        read_archive(saved)
    assert caught.type is raised


def test_wrongly_shaped_data_is_blamed_on_its_file(saved):
    with pytest.raises(DamagedError, match=r"saved\.npz is damaged.*weights"), reading(saved):
        read_archive(saved)["weights"]
    with pytest.raises(UsageError, match=r"^another network$"), reading(saved):
        raise UsageError("another network")
