"""Advice is tested on recorded clusters, edited to show the other forms that each kind of fault takes."""

import pytest

from tests.diagnosis.edited import Diagnosed


@pytest.fixture
def diagnose():
    """Returns the one rollout of a `Recording`, as it reads `after` seconds later."""
    return lambda recording, after=1800: Diagnosed(recording, f"{after}s").rollout
