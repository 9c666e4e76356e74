"""Input and output on an S3 server that these tests start on loopback."""

import contextlib
import json
import os
import threading
from pathlib import Path
from unittest import mock
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

import armine_stream as arm
from tests import oracle
from tests.support import rows
from tests.system import command, loopback_cluster

KEY, SECRET = "dummy-key-id", "dummy-secret"
BASKETS = np.random.default_rng(0).integers(0, 12, (40_000, 5)).tolist()
MINCOUNT = 400
EXPECTED = oracle.itemsets(BASKETS, MINCOUNT)


class Store:
    """moto's S3, noting how many bytes of each object it serves."""

    def __init__(self):
        self.served = []
        self._application = DomainDispatcherApplication(create_backend_app)
        self.server = make_server("127.0.0.1", 0, self._serve, threaded=True)
        self.endpoint = f"127.0.0.1:{self.server.server_port}"

    def _serve(self, request, start_response):
        body = b"".join(self._application(request, start_response))
        if request["REQUEST_METHOD"] == "GET":
            self.served.append((unquote(request["PATH_INFO"]), len(body)))
        return [body]

    def url(self, path):
        """With its own credentials and settings."""
        return f"s3://{KEY}:{SECRET}@{path}?scheme=http&endpoint_override={self.endpoint}&region=us-east-1"

    def filesystem(self):
        place = {"scheme": "http", "endpoint_override": self.endpoint, "region": "us-east-1"}
        return pa.fs.S3FileSystem(access_key=KEY, secret_key=SECRET, allow_bucket_creation=True, **place)

    @contextlib.contextmanager
    def serving(self, path, least, most):
        self.served.clear()
        yield
        assert least <= sum(size for name, size in self.served if name == f"/{path}") <= most

    def three_reads_of_the_items(self):
        """Beside them, the footer is read to know the file, and is fetched with up to 64K before it."""
        footer = pq.read_metadata("shop/in.parquet", filesystem=self.filesystem())
        items = sum(footer.row_group(group).column(0).total_compressed_size for group in range(footer.num_row_groups))
        return self.serving("shop/in.parquet", 3 * items, 3 * items + 65_536 + 64)


@pytest.fixture(scope="module")
def store():
    """Without all these settings, a client would ask other hosts for its region and its credentials."""
    store = Store()
    settings = {
        "AWS_ENDPOINT_URL": f"http://{store.endpoint}",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    others = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    threading.Thread(target=store.server.serve_forever, daemon=True).start()
    try:
        with mock.patch.dict(os.environ, others | settings, clear=True):
            filesystem = store.filesystem()
            filesystem.create_dir("shop")
            table = pa.table({"items": BASKETS, "receipt": [os.urandom(40) for _ in BASKETS]})
            pq.write_table(table, "shop/in.parquet", filesystem=filesystem, row_group_size=10_000)
            yield store
    finally:
        store.server.shutdown()


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_parquet_is_served_three_times_and_only_the_wanted_column(store):
    with store.three_reads_of_the_items():
        assert rows(arm.mine("s3://shop/in.parquet", column="items", mincount=MINCOUNT)) == EXPECTED


def test_a_flat_file_is_served_three_times(store):
    text = "".join(" ".join(map(str, basket)) + "\n" for basket in BASKETS).encode()
    with store.filesystem().open_output_stream("shop/in.dat") as out:
        out.write(text)
    with store.serving("shop/in.dat", 3 * len(text), 3 * len(text) + (1 << 17)):
        result = arm.mine("shop/in.dat", filesystem=store.filesystem(), mincount=MINCOUNT)
    assert (len(result), result.stats["source_bytes_read"]) == (len(EXPECTED), 3 * len(text))


def test_a_cluster_reads_three_times_in_all(store):
    with loopback_cluster() as client, store.three_reads_of_the_items():
        given = store.url("shop/in.parquet")
        assert rows(arm.mine(given, column="items", mincount=MINCOUNT, scheduler=client, workdir="work")) == EXPECTED


def test_output_goes_to_the_store_and_no_secret_goes_anywhere(store):
    files = ["-o", store.url("shop/out/itemsets.parquet"), "--stats", "stats.json", "--workdir", "work"]
    done = command("mine", store.url("shop/in.parquet"), "--column", "items", "--mincount", MINCOUNT, *files)
    assert "s3://shop/out/itemsets.parquet" in done.stderr
    assert json.loads(Path("stats.json").read_text())["scans"] == 3
    listed = store.filesystem().get_file_info(pa.fs.FileSelector("shop/out"))
    assert [info.base_name for info in listed] == ["itemsets.parquet"]
    rules = arm.rules(store.url("shop/out/itemsets.parquet"), minconf=0.3)
    assert rows(rules) == oracle.rules(BASKETS, MINCOUNT, "0.3") != []
    rules.write("rules.parquet")
    written = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    written += [done.stderr.encode(), store.filesystem().open_input_file(listed[0].path).read()]
    assert not [data for data in written if KEY.encode() in data or SECRET.encode() in data]


@pytest.mark.parametrize(
    ("source", "output", "said"),
    [
        ("shop/absent.parquet", "shop/out.csv", "does not exist"),
        ("shop/in.parquet", "shop/in.parquet", "never replaced"),
        ("shop/in.parquet", "no-such-bucket/out.csv", "no-such-bucket"),
    ],
)
def test_a_failure_names_no_secret(store, source, output, said):
    words = [store.url(source), "--column", "items", "--mincount", MINCOUNT, "-o", store.url(output)]
    message = command("mine", *words, status=2 if source == output else 1).stderr
    assert said in message and KEY not in message and SECRET not in message
