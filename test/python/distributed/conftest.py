import importlib.util

import pytest

collect_ignore_glob = [] if importlib.util.find_spec("torch") else ["test_*.py"]


@pytest.fixture(scope="session")
def pool(tmp_path_factory):
    from ranks import Pool

    pool = Pool(tmp_path_factory, 4, "gloo")
    yield pool
    pool.close()


@pytest.fixture(params=["sim", "nvvm", "cuda"])
def backend(request, torch):
    """On a GPU, all ranks share the first."""
    if request.param != "sim" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return request.param


@pytest.fixture
def on_ranks(pool, backend):
    """Takes the number of ranks, a function of a `World`, and its other arguments."""
    return lambda size, function, *arguments: pool.run(function, size, backend, *arguments)


@pytest.fixture(scope="session")
def nccl_pool(tmp_path_factory, torch):
    """Of one rank, since NCCL needs a GPU for each."""
    from ranks import Pool

    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    pool = Pool(tmp_path_factory, 1, "nccl")
    yield pool
    pool.close()
