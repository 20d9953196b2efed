"""A metrics.csv that was saved again reads the same, and resuming keeps all that it holds."""

import pytest

from tapewright.errors import UsageError
from tapewright.rl.runs.folder import Record, RunFolder
from tapewright.rl.runs.metrics import MetricsWriter
from tapewright.rl.runs.table import read_rows

NAMES = ["step", "seconds", "mean_return", "eval_return", "loss/q"]
ROWS = [
    dict(zip(NAMES, values, strict=True))
    for values in [(1000, 1.234, 20.5, None, None), (2000, 2.5, -31, None, 0.25), (3000, 4, 48, 50, 1.5e-05)]
]
HEADER = "step,seconds,mean_return,eval_return,loss/q\n"
LINES = ["1000,1.234,20.5,,\n", "2000,2.5,-31,,0.25\n", "3000,4,48,50,1.5e-05\n"]
TEXT = HEADER + "".join(LINES)


def edited(change, separator=",", text=TEXT):
    return "".join(separator.join(change(line.split(","))) + "\n" for line in text.splitlines())


NOTES = edited(lambda cells: [*cells, {"step": "notes", "2000": '"café, ""a""\nb"'}.get(cells[0], "")])
RESAVED = {
    "as written": TEXT,
    "BOM and CRLF": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": TEXT.replace("\n", "\r"),
    "UTF-16 and tabs": TEXT.replace(",", "\t").encode("utf-16"),
    "no final newline": TEXT.rstrip(),
    "semicolons": TEXT.replace(",", ";"),
    "sep line": "sep=;\n" + TEXT.replace(",", ";"),
    "title": "My run, first try\n\n" + TEXT,
    "decimal commas": TEXT.replace(",", ";").replace(".", ","),
    "quoted decimal commas": edited(lambda cells: [f'"{cell.replace(".", ",")}"' for cell in cells]),
    "spaces": TEXT.replace(",", " , "),
    "tidied headings": HEADER.replace("_", " ").title() + "".join(LINES),
    "minus sign": TEXT.replace("-31", "\N{MINUS SIGN}31"),
    "newest first": HEADER + "".join(reversed(LINES)),
    "columns reversed": edited(reversed),
    "blank rows": TEXT.replace("\n", "\n\n,,,,\n"),
    "trimmed": TEXT.replace(",,\n", "\n"),
    "trimmed to the end": HEADER + "".join(reversed(LINES)).rstrip(",\n") + "\n",
    "padded": TEXT.replace("\n", ",,\n"),
    "index": "".join(f"{index or ''},{line}" for index, line in enumerate([HEADER, *LINES])),
    "notes": NOTES.encode("cp1252"),
    "trimmed notes and no final newline": NOTES.rstrip(",\n"),
    "a row twice": TEXT + LINES[0],
}


def save(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize("form", RESAVED)
def test_a_file_that_was_saved_again_reads_the_same(tmp_path, form):
    assert read_rows(save(tmp_path / "metrics.csv", RESAVED[form])) == ROWS


@pytest.mark.parametrize("half", ["4", "4000,5.1,6", "4000,5,60,,-", "4000,5,60,,1.5e-", "\0\0"])
def test_half_a_last_row_is_dropped(tmp_path, half):
    assert read_rows(save(tmp_path / "metrics.csv", TEXT + half)) == ROWS


def test_a_run_without_rows_has_none(tmp_path):
    assert read_rows(tmp_path / "missing.csv") == []
    for text in ("", "st", "step,sec", HEADER):
        assert read_rows(save(tmp_path / "metrics.csv", text)) == []


def test_a_column_of_numbers_that_the_user_added_is_a_metric(tmp_path):
    file = save(tmp_path / "metrics.csv", "step;seconds;mine\n10;0,5;1,5\n")
    assert read_rows(file) == [{"step": 10, "seconds": 0.5, "mine": 1.5}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT.replace("1000", '"1,000"'), "line 2 has '1,000' as its step.*thousands"),
        (TEXT.replace("1000", "1.000"), "line 2 has '1.000' as its step.*thousands"),
        (TEXT.replace("48", '"1,048"'), "line 4 has '1,048' as its mean_return.*thousands"),
        (TEXT.replace("48", "29.203.125"), "thousands"),
        ("step;mean_return\n10;1,234\n", "'1,234' may have a decimal mark or a thousands"),
        ("step;mean_return\n10;0,5\n20;1.234\n", "line 3 has '1.234'"),
        (TEXT + "2000,2.5,99,,0.25\n", "line 5 repeats step 2000"),
        (TEXT.replace("48", "good"), "line 4 has 'good' as its mean_return"),
        (TEXT + ",,12.5,,\n", "line 5 has '' as its step"),
        (TEXT.replace("step", "Schritt"), "no column named step"),
        (TEXT.replace("eval_return", "mean_return"), "two columns are named mean_return"),
        (TEXT.replace(".", ","), "line 3 has 7 cells"),
        (TEXT.replace("-31", '"-31'), "quote"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(folder, text, cause):
    save(folder.metrics_file, text)
    with pytest.raises(UsageError, match=cause):
        MetricsWriter(folder, 1000, NAMES)
    assert folder.metrics_file.read_text() == text
    assert sorted(path.name for path in folder.path.iterdir()) == ["metrics.csv", "run.json"]


@pytest.fixture
def folder(tmp_path):
    folder = RunFolder(tmp_path)
    folder.start(Record("dqn", "CartPole-v1", 0, "default", {}, None, "net.py:build", {}, {}, {}))
    return folder


def resume(folder, content, step, rows, names=NAMES):
    save(folder.metrics_file, content)
    writer = MetricsWriter(folder, step, names)
    for row in rows:
        writer.write(row)
    writer.close()
    return writer.names


def set_aside(folder):
    return [path.read_text() for path in folder.path.glob("superseded/**/*.csv")]


@pytest.mark.parametrize("names", [NAMES, None])
@pytest.mark.parametrize("form", RESAVED)
def test_resuming_files_each_value_under_its_name(folder, form, names):
    assert resume(folder, RESAVED[form], 1000, ROWS[1:], names) == NAMES
    assert [{name: row[name] for name in NAMES} for row in folder.metrics()] == ROWS


@pytest.mark.parametrize("kept", range(4))
def test_a_killed_run_ends_with_the_same_file_and_its_later_rows_are_set_aside(folder, kept):
    resume(folder, TEXT + "40", 1000 * kept, ROWS[kept:], NAMES if kept else None)
    assert folder.metrics_file.read_text() == TEXT
    assert set_aside(folder) == [TEXT + "40"]


def test_a_deleted_column_comes_back(folder):
    resume(folder, edited(lambda cells: cells[:2] + cells[3:], text=HEADER + LINES[0]), 1000, ROWS[1:])
    assert folder.metrics() == [ROWS[0] | {"mean_return": None}, *ROWS[1:]]
    assert set_aside(folder) == []


def test_the_users_columns_survive(folder):
    resume(folder, NOTES.encode("cp1252"), 2000, ROWS[2:])
    assert folder.metrics_file.read_bytes() == NOTES.encode("cp1252")


def test_the_file_may_be_saved_again_during_training(folder):
    writer = MetricsWriter(folder, 0, None)
    writer.write(ROWS[0])
    save(folder.metrics_file, edited(reversed, ";", HEADER + LINES[0].replace("1.234", "1.2340")).rstrip())
    writer.write(ROWS[1])
    assert folder.metrics_file.read_text() == HEADER + "".join(LINES[:2])


def layers(*numbers):
    return ["step", *(f"gradient_norm/q/dense_{number}".removesuffix("_0") for number in numbers)]


@pytest.mark.parametrize("names", [layers(0, 1, 2), None])
@pytest.mark.parametrize("keys", [layers(1, 2, 3), layers(9, 10, 11)])
def test_renumbered_layers_keep_their_columns(folder, names, keys):
    text = ",".join(layers(2, 0, 1)) + "\n1,30,10,20\n"
    resume(folder, text, 1, [dict(zip(keys, (2, 11, 21, 31), strict=True))], names)
    assert folder.metrics_file.read_text() == ",".join(layers(0, 1, 2)) + "\n1,10,20,30\n2,11,21,31\n"


def test_layers_that_cannot_be_matched_begin_new_columns(folder, caplog):
    text = ",".join(layers(1)) + "\n1,20\n"
    names = resume(folder, text, 1, [dict(zip(layers(1, 2), (2, 11, 21), strict=True))], None)
    assert names[1:] == [f"{name} (resumed)" for name in layers(1, 2)[1:]]
    assert [list(row.values()) for row in folder.metrics()] == [[1, None, None, 20], [2, 11, 21, None]]
    assert "cannot tell which layer" in caplog.text
