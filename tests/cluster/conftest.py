import pytest

from benchmarks.core.jobs import METHODS, write_jobs


@pytest.fixture(scope="session")
def jobs(tmp_path_factory):
    """The arguments that fit each method on small generated images."""
    return write_jobs(tmp_path_factory.mktemp("data"))


@pytest.fixture(params=METHODS)
def method(request):
    return request.param
