"""Files that are valid though odd, and those that must not be read as they lie."""

import bz2
import gzip
import io
import os
import random
from unittest import mock

import fsspec
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest

import armine_stream as arm
from armine_stream.errors import InputError
from armine_stream.storage import urls
from armine_stream.storage.files import Watch
from armine_stream.storage.finding import find_files, input_paths
from tests.sources.reading import scan


def test_zstd_may_start_with_a_frame_to_skip(tmp_path):
    skippable = b"\x50\x2a\x4d\x18" + (4).to_bytes(4, "little") + b"size"
    (tmp_path / "in.dat.zst").write_bytes(skippable + pa.compress(b"1 2\n", "zstd", asbytes=True))
    assert scan(tmp_path / "in.dat.zst").baskets == [["1", "2"]]


def test_an_empty_bzip2_file_and_a_name_that_is_not_utf_8(tmp_path):
    (tmp_path / "a.dat.bz2").write_bytes(bz2.compress(b""))
    (odd := tmp_path / os.fsdecode(b"caf\xe9.dat")).write_text("1 2\n")
    assert scan(tmp_path).baskets == scan(odd).baskets == [["1", "2"]]
    arm.mine(odd, mincount=1).write(tmp_path / "out.parquet")
    assert len(arm.rules(tmp_path / "out.parquet")) == 2


def test_a_new_link_or_mode_is_no_change(tmp_path):
    (path := tmp_path / "in.dat").write_text("1 2\n")
    watch = Watch(find_files([str(path)], None))
    for change in (lambda: os.link(path, tmp_path / "backup"), lambda: path.chmod(0o400)):
        change()
        watch.verify()
    os.replace(tmp_path / "backup", tmp_path / "moved")
    path.unlink()
    with pytest.raises(InputError, match="changed"):
        watch.verify()


def test_links_and_globs(tmp_path):
    for name in ("01", "02"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.dat").write_text("1 2\n")
    (tmp_path / "latest").symlink_to("02")
    assert len(scan(tmp_path).baskets) == 2
    assert len(scan(tmp_path / "latest").baskets) == 1
    assert input_paths(f"{tmp_path}/0[^1]/*") == [str(tmp_path / "02/a.dat")]
    (tmp_path / "b.dat").symlink_to("gone")
    with pytest.raises(InputError, match=r"b\.dat is a link to nothing"):
        scan(tmp_path)


@pytest.mark.parametrize(("marker", "kind"), [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")])
@pytest.mark.parametrize("given", ["**", "data", "data/day=1/a.parquet", "data/*/*.parquet"])
def test_the_files_of_a_managed_table_are_refused_however_they_are_named(tmp_path, marker, kind, given):
    for name in (marker, "data/day=1/a.parquet"):
        (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / marker).write_text("{}")
    pq.write_table(pa.table({"items": [["a"]]}), tmp_path / "data/day=1/a.parquet")
    with pytest.raises(InputError, match=kind) as refusal:
        scan(f"{tmp_path}/{given}")
    assert "glob" not in str(refusal.value)


class Remote(pa.fs.FSSpecHandler):
    """Local files as an object store that cannot move them, and that counts its requests."""

    requests = 0

    def __init__(self):
        super().__init__(fsspec.filesystem("file"))

    def open_input_file(self, path):
        store = self

        class Counted(io.FileIO):
            def read(self, size=-1):
                store.requests += 1
                return super().read(size)

        return pa.PythonFile(Counted(path), "r")

    def move(self, source, target):
        raise pa.ArrowNotImplementedError("FileSystem::Move() is not implemented for Azure Storage accounts")


def test_compressed_remote_text_is_fetched_in_large_requests(tmp_path):
    (tmp_path / "in.dat.gz").write_bytes(gzip.compress(random.Random(0).randbytes(2 << 20).hex("\n", 64).encode(), 1))
    scan(str(tmp_path / "in.dat.gz"), filesystem=pa.fs.PyFileSystem(store := Remote()), scans=1)
    assert store.requests < 12


def test_a_store_that_cannot_move_still_gets_the_result(tmp_path):
    with mock.patch(
        "armine_stream.results.target.locate", lambda *_: (pa.fs.PyFileSystem(Remote()), f"{tmp_path}/r.csv")
    ):
        arm.mine([["a"]], mincount=1).write("abfs://container/r.csv")
    assert os.listdir(tmp_path) == ["r.csv"] and (tmp_path / "r.csv").read_text().count("\n") == 2


def test_the_library_is_asked_for_the_path_in_a_url():
    with mock.patch.object(urls, "FileSystem") as library:
        library.from_uri.return_value = "azure", "container/x"
        assert urls.locate("abfs://account.blob.core.windows.net/container/x") == ("azure", "container/x")
    library.from_uri.assert_called_once_with("abfs://account.blob.core.windows.net/container/x")


def test_a_buckets_own_region_comes_before_the_environments(monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-west-3")
    for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.delenv(name, raising=False)
    with mock.patch.object(urls, "FileSystem") as library:
        library.from_uri.side_effect = [OSError("no answer"), ("s3", "bucket/x")]
        urls.locate("s3://bucket/x")
    assert [call.args[0] for call in library.from_uri.mock_calls] == ["s3://bucket/x", "s3://bucket/x?region=eu-west-3"]
