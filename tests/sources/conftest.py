import pytest

from tests.sources.reading import scan


@pytest.fixture(scope="session")
def read():
    return scan


@pytest.fixture
def read_text(tmp_path):
    def read_text(content, name="in.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return scan(tmp_path / name, **options)

    return read_text
