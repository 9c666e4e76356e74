"""Folders, globs, partitions and URLs."""

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest
from moto.server import ThreadedMotoServer

from armine_stream.errors import InputError
from armine_stream.options import Reading, Resources
from armine_stream.runtime.job import start
from armine_stream.sources.opening import open_source
from armine_stream.storage.finding import describe, input_paths
from armine_stream.storage.urls import locate, redact


@pytest.fixture
def folder(tmp_path):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return tmp_path

    return write


def test_each_file_has_its_own_header_and_a_basket_may_span_files(read, folder):
    files = {"a.csv": "order,sku\n1,a\n", "sub/b.csv": "Title\nSKU;Order\nb;1\n", "c.csv": "", "d.csv": "order,sku\n"}
    root = folder(files | {"_SUCCESS": "x", ".a.csv.crc": "x", "_temporary/e.csv": "order,sku\n9,z\n"})
    for given in (root, f"{root}/**/*.csv", [root / "a.csv", f"{root}/s?b"], f"file://{root}"):
        assert read(given, basket="order", item="sku").baskets == [["a", "b"]]
    assert input_paths(f"{root}/[ac].csv", None) == [str(root / "a.csv"), str(root / "c.csv")]
    assert input_paths([[1, 2]], None) == []


def test_short_files_follow_the_largest(read, folder):
    root = folder({"a.txt": "7 8\n", "b.txt": "1 2 3\n1\n", "c.txt": "9\n"})
    assert read(root).baskets == [["7", "8"], ["1", "2", "3"], ["1"], ["9"]]
    folder({"lists/a.csv": "id,items\n1,[5]\n", "lists/b.csv": "id,items\n"})
    assert read(root / "lists").baskets == [["5"]]


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"a.dat": "1 2\n", "README.md": "1\n"}, "several kinds"),
        ({"a.csv": "a,b,c\na\nb\n", "b.csv": "a;b\na\n"}, "--sep"),
        ({"a.csv": "aa,bb,cc\naa\nbb\n", "b.csv": "a,b\n1,0\n"}, "one-hot"),
        ({"a.jsonl": "[1]\n", "b.jsonl": '["a"]\n'}, "one type"),
        ({"a.parquet": "", "_delta_log/0.json": "{}"}, "Delta"),
        ({"_SUCCESS": ""}, "no file"),
    ],
)
def test_refused_folders(read, folder, files, said):
    with pytest.raises(InputError, match=said):
        read(folder(files))


def test_partition_columns(read, tmp_path):
    table = pa.table({"shop": ["a/b", "a/b", "c", None], "year": [9, 10, 10, 10], "sku": [1, 2, 3, 4]})
    pq.write_to_dataset(table, tmp_path, partition_cols=["shop", "year"])
    seen = read(tmp_path, basket="shop", item="sku", where="year > 9", keyed=True)
    assert dict(zip(seen.keys, seen.baskets, strict=True)) == {"a/b": [2], "c": [3]}
    assert ["shop=c", "sku=3", "year=10"] in read(tmp_path, layout="table").baskets


def test_a_given_file_system(read, folder):
    filesystem = pa.fs.SubTreeFileSystem(str(folder({"d/a.dat": "1 2\n"})), pa.fs.LocalFileSystem())
    for given in ("d", "d/a.dat", "*/*.dat"):
        assert read(given, filesystem=filesystem).baskets == [["1", "2"]]


def test_a_change_is_noticed(folder):
    root = folder({"a.dat": "1 2\n"})
    with start(Resources()) as job:
        source = open_source(job, root, Reading())
        folder({"a.dat": "1 23\n"})
        with pytest.raises(InputError, match="changed"):
            source.verify()


def test_secrets_stay_out_of_messages():
    assert redact("at 's3://key:se/cr@et@bucket/a?token=x' failed") == "at 's3://bucket/a' failed"
    assert describe(["s3://bucket/a@b"]) == "s3://bucket/a@b"
    with pytest.raises(InputError) as caught:
        locate("nonesuch://user:hunter2@bucket/a?token=hunter2")
    assert "hunter2" not in str(caught.value)


def test_s3_with_settings_from_the_environment(read, monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        settings = {"ENDPOINT_URL": endpoint, "ENDPOINT_URL_S3": endpoint, "EC2_METADATA_DISABLED": "true"}
        settings |= {"REGION": "eu-west-3", "ACCESS_KEY_ID": "dummy", "SECRET_ACCESS_KEY": "dummy"}
        for name, value in settings.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        filesystem, path = locate("s3://sources/a b?allow_bucket_creation=true")
        assert (filesystem.region, path) == ("eu-west-3", "sources/a b")
        filesystem.create_dir(path)
        pq.write_table(pa.table({"items": [["1"]]}), f"{path}/one.parquet", filesystem=filesystem)
        with filesystem.open_output_stream(f"{path}/two.dat.gz") as out:
            out.write(b"2 3\n")
        assert read("s3://sources/a b/*").baskets == [["1"], ["2", "3"]]
        assert read("s3://dummy:dummy@sources/a%20b/two.dat.gz").baskets == [["2", "3"]]
        with pytest.raises(InputError, match=r"^s3://sources/absent does not exist"):
            read("s3://dummy:dummy@sources/absent")
    finally:
        server.stop()
