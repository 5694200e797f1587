import pytest

from tests.lab.argocd import install_definitions
from tests.lab.cluster import Cluster
from tests.lab.platform import unique


@pytest.fixture(scope="package")
def bare():
    """A real API server with Argo CD's kinds and no controller, so objects stay as a test wrote them."""
    with Cluster("bare") as cluster:
        install_definitions(cluster)
        yield cluster


@pytest.fixture
def namespace(bare):
    """Makes namespaces of the test's own."""

    def make(name="tenant"):
        bare.create_namespace(made := unique(name))
        return made

    return make


@pytest.fixture
def home(namespace):
    """The namespace of the test's sets and apps."""
    return namespace("argocd")
