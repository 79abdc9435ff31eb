import pytest


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def save(content, name="table.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save
