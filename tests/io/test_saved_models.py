"""Models that were saved in format 1 still load, and still give what they gave then."""

import pytest

from tests.common.cases import assert_same, output
from tests.io.saved_models.make_fixtures import FIXTURES, FOLDER, read


def test_every_public_estimator_has_a_saved_model():
    missing = [case.name for case in FIXTURES if not (FOLDER / f"{case.name}.shm").exists()]
    assert not missing, "Run python -m tests.io.saved_models.make_fixtures, and commit its files."


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", sorted(file.stem for file in FOLDER.glob("*.shm")))
def test_a_saved_model_gives_its_old_output(name):
    model, sample, expected = read(name, FOLDER)
    # Single-precision results differ in their last digits between processors.
    assert_same(output(model, [sample]), expected, tolerance=1e-4)
