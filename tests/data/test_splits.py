import numpy as np
import pytest

from deltarule.data.dataset import Dataset
from deltarule.data.splits import fold_numbers, scoring_folds, validation_split
from deltarule.data.targets import for_regression


@pytest.mark.parametrize("seed", range(20))
def test_every_split_keeps_groups_whole_and_holds_out_the_latest(seed):
    rng = np.random.default_rng(seed)
    n, random = rng.integers(60, 900), np.random.RandomState(seed)
    groups = rng.integers(0, n // 4, n) if seed % 3 else None
    times = rng.integers(0, 40, n) if groups is None or seed % 2 else None
    data = for_regression(Dataset.of(np.ones((n, 1)), rng.normal(size=n), None, groups, times))
    folds, fraction = fold_numbers(data, 4, random), rng.uniform(0.1, 0.4)
    validated = validation_split(data, fraction, random)[1]
    assert len(validated) == pytest.approx(fraction * n, abs=0.12 * n)
    for held in np.flatnonzero(folds == folds.max()), validated, scoring_folds(data, seed)[0]:
        rest = data.without(held)
        assert 0 < len(rest) == n - len(held) < n
        if groups is not None:
            assert not {*groups[held]} & {*rest.groups}
        if times is not None:
            latest = times if groups is None else [times[groups == g].max() for g in groups]
            assert np.take(latest, held).min() > rest.times.max()
