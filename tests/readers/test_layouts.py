"""Files are read in blocks, by pyarrow where it can. That must give what the standard library gives."""

import gzip
import json
import random
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from interleave.base.errors import InputError
from interleave.metrics import read_judgments, read_run, read_scores
from interleave.readers import layouts, pair_columns, text
from interleave.readers.headings import Wanted
from interleave.readers.reading import read_tables

ODD = ["#x", "a b", "a\xa0b", "a\x01", "", "nan", "-inf", "1_0", "1,5", ".5", "+1", "1e999", "true", "0x1", "\n", " a"]
ODD += ['"a"b', '"a', 'a"b', '"a""b"', '"a,b"', "1.2E+11", "42.0", "query", "NA", "é ", "a\u2003", "Exact", "1.200"]
ODD += ["#N/A", "//", "10 100", "Total", "1,000", "-", "1.2.3", "1-2", "e", "x" * 600, "a\nb", "a\x1f", "\\N", "NULL"]
rows = st.lists(
    st.tuples(
        st.sampled_from(["1", "é", "a-query-of-some-length"]),
        st.sampled_from(["d", "ü", "document-"]).flatmap(lambda stem: st.integers(0, 40).map(f"{stem}{{}}".format)),
        st.integers(-2, 2) | st.floats(-9, 9),
    ),
    min_size=1,
    max_size=30,
    unique_by=lambda row: row[:2],
)
LOG = {"unit": ("unit", "user"), "position": ("position",), "clicked": ("clicked",), "query": ("query",)}


def outcome(read, content):
    try:
        return [(query, list(v.items()) if isinstance(v, dict) else v) for query, v in read(content).items()]
    except InputError as error:
        return str(error)


def files(lines, gap):
    for read in (read_run, read_scores):
        yield read, "".join(gap.join([query, "Q0", item, "1", value, "tag"]) + "\n" for query, item, value in lines)
    yield read_judgments, "".join(gap.join([query, "0", item, value]) + "\n" for query, item, value in lines)
    for read in (read_run, read_judgments):
        for mark in ",;":
            yield read, "".join(mark.join(line) + "\n" for line in [["query", "item", "score"], *lines])
        yield read, "".join(json.dumps(dict(zip(["query", "item", "score"], line))) + "\n" for line in lines)


@settings(max_examples=80, deadline=None)
@given(rows, st.booleans(), st.sampled_from([" ", "\t", " \t "]), st.integers(30, 400), st.data())
def test_pyarrow_splits_as_the_standard_library_does(rows, ordered, gap, block, data):
    rows = sorted(rows, key=lambda row: (row[0], -row[2])) if ordered else rows
    lines = [[query, item, str(score)] for query, item, score in rows]
    fault = data.draw(st.sampled_from(["none", "odd field", "odd field", "repeat"]))
    line = data.draw(st.sampled_from(lines))
    if fault == "odd field":
        line[data.draw(st.integers(0, 2))] = data.draw(st.sampled_from(ODD))
    if fault == "repeat":
        lines.insert(data.draw(st.integers(0, len(lines))), line)
    for read, content in files(lines, gap):
        with patch.object(text, "BLOCK", block):
            quick = outcome(read, content.encode())
            with (
                patch.object(layouts, "_split", return_value=None),
                patch.object(layouts.Json, "_clean_table", return_value=None),
            ):
                assert quick == outcome(read, content.encode())
        if fault != "odd field" and ";" not in content:
            assert quick == outcome(read, content.encode())


@pytest.mark.parametrize("gap", [" ", "\t", "  \t "])
def test_regular_files_need_only_pyarrow(gap, monkeypatch):
    lines = [[f"q{n // 5}", f"é{n}", str(n)] for n in range(40)]
    expected = [(read, content.encode(), read(content.encode())) for read, content in files(lines, gap)]
    monkeypatch.setattr(text, "BLOCK", 200)
    for read, content, values in expected:
        with patch.object(layouts.Table, "column", autospec=True, side_effect=layouts.Table.column) as column:
            assert read(content) == values
        assert all(isinstance(call.args[0].columns["item"], pa.Array) for call in column.call_args_list)


@pytest.mark.parametrize("digits", [1, 4, 7, 9, 10, 13, 15, 16, 17, 25])
def test_numbers_are_read_to_the_last_bit(digits, monkeypatch):
    rng, spelled = random.Random(digits), []
    for _ in range(2000):
        figures, point = "".join(rng.choices("0123456789", k=digits)), rng.randint(0, digits)
        spelled.append(
            rng.choice(["", "-"][: 2 - digits % 2]) + figures[:point] + rng.choice(["", "."]) + figures[point:]
        )
    monkeypatch.setattr(text, "BLOCK", 5000)
    found = read_scores("".join(f"q Q0 d{n} 1 {each} t\n" for n, each in enumerate(spelled)).encode())
    assert list(found["q"].values()) == list(map(float, spelled))


def test_floats_as_python_prints_them_are_read_to_the_last_bit(monkeypatch):
    rng = random.Random(0)
    scores = [rng.uniform(-1, 1) * 10.0 ** rng.randint(-30, 30) for _ in range(3000)] + [5e-324, 2**53 + 1, 10**25 + 1]
    monkeypatch.setattr(text, "BLOCK", 5000)
    found = read_scores("".join(f"q Q0 d{n} 1 {each} t\n" for n, each in enumerate(scores)).encode())
    assert list(found["q"].values()) == list(map(float, scores))


@pytest.mark.parametrize("gap", [" ", "  "])
def test_a_short_line_is_not_made_up_by_a_long_one(gap, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 100)
    content = "1 0 2 1\n1 0 3\n1 1 0 4 1\n" + "".join(f"2 0 {n} 1\n" for n in range(20))
    with pytest.raises(InputError, match="line 2: expected 4 fields"):
        read_judgments(content.replace(" ", gap).encode())


def test_a_bad_line_deep_in_a_large_file_gets_its_number():
    content = "".join(f"q{n // 99} Q0 d{n} 1 {'nan' if n == 150_000 else n} t\n" for n in range(1, 160_000))
    with pytest.raises(InputError, match="line 150000: the score 'nan'"):
        read_run(content.encode())


def test_a_repeat_is_found_across_slices_and_blocks(monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 100)
    monkeypatch.setattr(pair_columns, "_ROWS_AT_ONCE", 7)
    lines = [f"q{n % 3} 0 d{n // 3} 1\n" for n in range(90)]
    assert read_judgments("".join(lines * 2).encode()) == read_judgments("".join(lines).encode())
    with pytest.raises(InputError, match="line 91: item 'd0' is listed twice for 'q2', with 1 and 2"):
        read_judgments("".join([*lines, "q2 0 d0 2\n", "q0 0 d0 2\n"]).encode())


def test_large_whole_ids_in_json_are_exact():
    content = "".join(json.dumps({"query": 1, "item": 2**70 + n, "grade": 1}) + "\n" for n in range(2))
    assert list(read_judgments(content.encode())["1"]) == [str(2**70), str(2**70 + 1)]


def read_columns(source, headings, required, numbers=()):
    for table in read_tables(source, Wanted(headings, required)):
        columns = {role: table.numbers(role) if role in numbers else table.texts(role) for role in headings}
        yield pa.table(columns | {"line": pa.array(table.lines, pa.int64())})


def log_as(form, records, path):
    if form == "parquet":
        pq.write_table(pa.Table.from_pylist(records), path := path.with_suffix(".parquet"))
    elif form == "json":
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    else:
        lines = (f'{each["User"]},{each["position"]},{each["clicked"]},"{each["query"] or ""}"\n' for each in records)
        path.write_bytes(gzip.compress(("User,position,clicked,query\n" + "".join(lines)).encode()))
    return path


@pytest.mark.parametrize("form", ["csv", "json", "parquet"])
@pytest.mark.parametrize("block", [50, 333, 1 << 20])
def test_a_log_reads_alike_in_every_form(form, block, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", block)
    queries = ["lamp", None, "2024-01-01", "lamp", "lamp", "lamp", "a,\nb\nc"]
    records = [{"User": n, "position": n % 10, "clicked": n % 3 == 0, "query": queries[n % 7]} for n in range(60)]
    arguments = LOG, ["unit", "position", "clicked"], ["position", "clicked"]
    found = pa.concat_tables(
        read_columns(log_as(form, records, tmp_path / "log"), *arguments), promote_options="default"
    )
    assert found.drop_columns("line").to_pylist() == [
        {"unit": str(each["User"]), "position": each["position"], "clicked": each["clicked"], "query": each["query"]}
        for each in records
    ]
    line = {"csv": 2 + 50 + 2 * 7, "json": 51, "parquet": 51}[form]
    assert found["line"][50].as_py() == line
    records[50]["position"] = float("nan")
    with pytest.raises(InputError, match=f"line {line}: the position .* is not a number"):
        list(read_columns(log_as(form, records, tmp_path / "log"), *arguments))


def test_a_missing_column_is_named(tmp_path):
    pq.write_table(pa.table({"unit": [1]}), tmp_path / "log.parquet")
    for source in (tmp_path / "log.parquet", b"unit\n1\n", b'{"unit": 1}'):
        with pytest.raises(InputError, match="position"):
            list(read_columns(source, LOG, ["unit", "position"]))
