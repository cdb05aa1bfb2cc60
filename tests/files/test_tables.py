import csv
import gzip
import io
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrlite.errors import DataError
from mrlite.files.lines import ReadOptions
from mrlite.files.split import split_file
from mrlite.files.tables import Table, TableReader, TableWriter, join_parts

CSV, TSV = Table(), Table("\t")
CLEAN = [{"name": "José", "n": "1"}, {"name": "Ann", "n": "2"}]
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=120)


def grids(alphabet):
    cells = st.text(alphabet, max_size=4)
    return st.lists(st.lists(cells, min_size=2, max_size=2), max_size=8)


@pytest.fixture(scope="session")
def placed(save):
    """Each row of a file with its line number."""

    def placed(data, table=CSV, split_size=1 << 30, on_bad_row=None, **options):
        file = save(data.encode() if isinstance(data, str) else data, "t.csv")
        options = ReadOptions(**options)
        rows = []
        for split in split_file(file, split_size, options, table=table):
            reader = TableReader(split, table, options, on_bad_row)
            for batch in reader:
                rows += [(reader.line_of(index), row) for index, row in enumerate(batch)]
        return rows

    return placed


@pytest.fixture(scope="session", params=[1 << 30, 3], ids=["whole", "split"])
def read(request, placed):
    def read(data, table=CSV, **options):
        return [row for _, row in placed(data, table, request.param, **options)]

    return read


def write(rows, table=CSV, fields=None):
    writer = TableWriter(table, fields)
    for row in rows:
        writer.add(row)
    return writer.take()


@seeded
@given(
    grids('a,"\r\né '),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(1, 40),
)
def test_rows_and_lines_match_the_csv_module_in_any_split(placed, grid, quoting, end, split_size):
    text, expected = "\ufeffx,y" + end, []
    for row in grid:
        line = io.StringIO()
        csv.writer(line, quoting=quoting).writerow(row)
        if line.getvalue().strip(", \r\n"):
            expected.append((len(text.encode().splitlines()) + 1, row))
        text += line.getvalue()[:-2] + end
    assert placed(text, Table(dicts=False), split_size) == expected


@settings(seeded, max_examples=250)
@given(
    st.lists(st.sampled_from(["a", "|", '"', '""', "\n", "\r\n", " ", "a|a\n"]), max_size=25),
    st.sampled_from(",\t"),
    st.sampled_from(["x|y\n", "x| y\n", ""]),
    st.integers(1, 15),
)
def test_splitting_changes_nothing_even_in_a_malformed_file(
    placed, pieces, delimiter, header, split_size
):
    text = (header + "".join(pieces)).replace("|", delimiter)
    table = Table(delimiter, header=bool(header))

    def outcome(size):
        bad = []
        return placed(text, table, size, lambda *row: bad.append(row)), bad

    assert outcome(split_size) == outcome(1 << 30)


@pytest.mark.parametrize("row", ["{},plain", '{},"a, b"', '{},"two\nlines"', '{},5" disk', '{},""'])
def test_a_large_table_is_split_evenly(save, placed, row):
    text = "n,text\n" + "".join(row.format(n) + "\n" for n in range(20_000))
    splits = split_file(save(text.encode()), len(text) // 4 + 1, ReadOptions(), table=CSV)
    assert len(splits) == 4
    assert max(split.size for split in splits) < len(text) / 3
    rows = [row for _, row in placed(text, split_size=len(text) // 2 + 1)]
    assert rows == list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ("name,n\nJosé,1\nAnn,2", {}),
        ('\ufeff"name","n"\r\n"José","1"\r\n"Ann","2"\r\n', {}),
        ("\n,\nname,n\r\r\nJosé,1\n  \n,\nAnn,2\n\n", {}),
        ("name,n,,\nJosé,1,,\nAnn,2,,\n", {}),
        ('name, n\nJosé, "1"\nAnn, 2\n', {}),
        ("sep=;\nname;n\nJosé;1\nAnn;2\n", {}),
        ("name;n\nJosé;1\nAnn;2\n", {"delimiter": ";"}),
        ("name\tn\nJosé\t1\nAnn\t2\n", {"delimiter": "\\t"}),
        ('The "big report\n\nname,n\nJosé,1\nAnn,2\n', {"skip_rows": 1}),
        ("name,n\nJosé,1\nAnn,2\n".encode("cp1252"), {"encoding": "cp1252"}),
        ("name,n\nJosé,1\nAnn,2\n".encode("utf-16"), {"encoding": "utf-16"}),
        (gzip.compress("name,n\nJosé,1\nAnn,2\n".encode(), mtime=0), {}),
    ],
)
def test_files_as_people_save_them(read, data, options):
    assert read(data, **options) == CLEAN


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("name;n\na;1\n", "line 1: .*--delimiter ';'"),
        ("name\tn\na\t1\n", "line 1: .*--delimiter tab"),
        ('"name";"n"\n"a";"1"\n', "line 1: .*--delimiter ';'"),
        ("name;price, EUR\na;1,5\nb;2,5\n", "line 1: .*--delimiter ';'"),
        ("Report\n\nname,n\na,1\n", "line 1: .*--skip-rows 2"),
        ("Report,,\nid,name,n\n1,a,1\n", "line 1: .*--skip-rows 1"),
        ("Report,2024,\nid,name,n\n1,a,1\n", "line 2: .*--skip-rows"),
        ("a,b,a\n1,2,3\n", "line 1: 2 columns .* 'a'"),
        ("a,,,b\n1,2,3,4\n", "line 1: 2 columns .* no name"),
        ('a,b\n"1\n",2\n3\n', "line 4: the row has 1 cells but the header has 2"),
        ("a,b\n1,2\n1,000,\n", "line 3: the row has 3 cells"),
        ('a,b\n1,2\n3,"x\n4,y\n', "line 3: a quote opens a cell and is not closed"),
        ('a,b\n1,"x"y\n', "line 2: text follows a closing quote"),
        (b"a,b\n1,2\n3,caf\xe9\n", "line 3: .*--encoding"),
        ("a,b\n1,2\na,b\n3,4\n", "line 3: the header comes again"),
        ("\ufeffa,b\r\n1,2\r\n\ufeffa,b\r\n", "line 3: the header comes again"),
        (b"a,\xe9\n1,2\n", "line 1: .*--encoding"),
    ],
)
def test_what_cannot_be_read_names_its_line_and_the_way_out(read, data, message):
    with pytest.raises(DataError, match=f"t.csv, {message}"):
        read(data)


def test_without_a_header_rows_are_lists_and_the_separator_is_still_checked(read):
    table = Table(header=False)
    assert read("a,b\nc\n", table) == [["a", "b"], ["c"]]
    with pytest.raises(DataError, match="--delimiter ';'"):
        read("a;1,5\nb;2\n", table)
    assert read("a;1\n", table, delimiter=",") == [["a;1"]]


@pytest.mark.parametrize("width", [1, 2, 300])
def test_any_names_are_only_names(read, width):
    names = ["}] or 1/0 #", "rows", "n0", "c1", "'", "a\\", *map(str, range(300))][:width]
    rows = [{name: f"{name}{number}" for name in names} for number in range(2)]
    text = io.StringIO()
    csv.writer(text).writerows([names, *(row.values() for row in rows)])
    assert read(text.getvalue()) == rows


@pytest.mark.parametrize("every", [1, 7, 511, 10**6])
@pytest.mark.parametrize("breaks", [1, 600])
def test_cells_of_several_lines_fall_anywhere_in_a_batch(placed, every, breaks):
    text, line, expected = ["a,b\n"], 2, []
    for number in range(1, 1200):
        cell = "x\n" * breaks if number % every == 0 else "x"
        expected.append((line, {"a": str(number), "b": cell}))
        text.append(f'{number},"{cell}"\n')
        line += text[-1].count("\n")
    assert placed("".join(text)) == expected


def test_one_unnamed_column_is_kept(read):
    assert read(",a\n0,x\n") == [{"": "0", "a": "x"}]


def test_bad_rows_are_set_aside_and_take_no_others_along(read):
    bad = []
    data = b'a,b\n1\n2,"open\n3,ok\n4,\xff\n5,ok\n'
    rows = read(data, on_bad_row=lambda line, text, _: bad.append((line, text)))
    assert [row["a"] for row in rows] == ["3", "5"]
    assert bad == [(2, "1"), (3, '2,"open'), (5, "4,\\xff")]


def test_a_tsv_with_stray_quotes_loses_no_row(read):
    names = ['"Weird" Al', '"open', "plain", '5" disk', '"last']
    text = "n\tname\n" + "".join(f"{n}\t{name}\n" for n, name in enumerate(names))
    assert [row["name"] for row in read(text, TSV)] == names
    for table in (TSV, Table("\t", header=False)):
        with pytest.raises(DataError, match="line 2: a quote here joins 3 lines"):
            read('n\tname\n1\t"Al\n2\tb\n3\t12"\n', table)
    assert read('n\tname\n1\t"two\nlines"\n', TSV) == [{"n": "1", "name": "two\nlines"}]


def test_one_stray_quote_does_not_pull_a_file_into_memory():
    data = b'n\tname\n1\t"Al\n' + b"2\tplain\n" * 500_000
    reader = TableReader((io.BytesIO(data), "s"), TSV, ReadOptions())
    assert next(iter(reader))[:2] == [{"n": "1", "name": '"Al'}, {"n": "2", "name": "plain"}]
    assert reader.bytes_read < len(data) / 10


def test_a_row_like_the_header_reads_back(read):
    assert read(write([{"a": "a", "b": "b"}])) == [{"a": "a", "b": "b"}]


def test_a_huge_cell_is_whole_up_to_the_limit(placed):
    cell = ("x" * 99 + "\r\n") * 10_000
    text = f'a,b\n1,"{cell}"\n2,y\n'
    assert placed(text) == [(2, {"a": "1", "b": cell}), (10_003, {"a": "2", "b": "y"})]
    with pytest.raises(DataError, match=r"line 2: .*--max-line-size"):
        placed(text, max_line_bytes=1000)


@pytest.mark.parametrize(("data", "fields"), [(b"", None), (b"a,b", ["a", "b"])])
def test_a_stream_has_its_fields_before_any_row(data, fields):
    reader = TableReader((io.BytesIO(data), "<stdin>"), CSV, ReadOptions())
    assert reader.fields == fields
    assert list(reader) == []
    assert reader.bytes_read == len(data)


@settings(seeded, max_examples=250)
@given(grids("a1,;\"'\t\r\n =+-@"), st.sampled_from([CSV, TSV]), st.sampled_from(["y", "=y", "y;"]))
def test_written_rows_read_back_unchanged_and_hold_no_formula(placed, grid, table, name):
    rows = [dict(zip(["x", name], row, strict=True)) for row in grid]
    data = write(rows, table)
    assert [row for _, row in placed(data, table)] == rows
    for row in csv.reader(io.StringIO(data.decode(), newline=""), delimiter=table.delimiter):
        for cell in row:
            if cell.startswith(tuple("=+-@\t\r")):
                assert cell[0] == "-"
                assert cell[1:].replace(",", "").isdigit()


def test_numbers_stay_numbers_and_text_stays_text():
    row = [-1, -2.5, "-3", Decimal("-4.5"), None, date(2024, 1, 2), "-x", "+44", "@a", "'=x", "'t"]
    assert write([row]) == b"-1,-2.5,-3,-4.5,,2024-01-02,'-x,'+44,'@a,''=x,'t\n"


def test_the_header_comes_once_and_rows_are_fixed_when_added():
    writer = TableWriter(CSV)
    assert writer.take() == b""
    row = {"a": 1, "b": 2}
    writer.add(row)
    row["a"] = 9
    assert writer.pending == 8
    assert writer.take() == b"a,b\n1,2\n"
    writer.add({"b": 4, "a": 3})
    writer.add((5, 6))
    assert writer.take() == b"3,4\n5,6\n"
    assert write([{"a": 1}], Table(header=False)) == b"1\n"
    assert write([], fields=["a"]) == b"a\n"


@pytest.mark.parametrize(
    ("row", "error"),
    [
        ({"a": 1, "c": 2}, ValueError),
        ({"a": 1}, ValueError),
        ([1, 2, 3], ValueError),
        (["\ud800", 1], ValueError),
        ("ab", TypeError),
        ([[1], 2], TypeError),
        ([b"x", 2], TypeError),
    ],
)
def test_a_refused_row_leaves_nothing(row, error):
    writer = TableWriter(CSV, ["a", "b"])
    with pytest.raises(error):
        writer.add(row)
    assert writer.take() == b"a,b\n"


@pytest.mark.parametrize("step", [1, 100])
def test_joined_parts_have_one_header(step):
    def chunks(*parts):
        for part in parts:
            yield from (part[at : at + step] for at in range(0, len(part), step))
            yield b""

    header = b'"a\nb",c\n'
    parts = chunks(b"", header + b"1,2\n", header, header + b"3,4\n")
    assert b"".join(join_parts(parts)) == header + b"1,2\n3,4\n"
    with pytest.raises(DataError, match="different headers, 'a,b' and 'b,a'"):
        list(join_parts(chunks(b"a,b\n1,2\n", b"b,a\n1,2\n")))
