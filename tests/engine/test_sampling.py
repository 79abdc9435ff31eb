import numpy as np

from graphsom.engine.sampling import fixed_sample


def test_a_sample_is_sorted_has_no_repeats_and_depends_on_the_seed_alone():
    sample = fixed_sample(1000, 100)
    assert len(sample) == 100
    assert (np.diff(sample) > 0).all()
    assert (
        sample.tolist() == fixed_sample(1000, 100).tolist() != fixed_sample(1000, 100, 1).tolist()
    )


def test_a_sample_of_too_few_rows_has_them_all():
    assert fixed_sample(3, 100).tolist() == [0, 1, 2]
