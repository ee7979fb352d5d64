from napari_interp.ascend import l1_budget


def test_the_example_needs_3648():
    budget = l1_budget((1, 32, 48), 1)
    assert (budget.weight, budget.input, budget.bias, budget.total, budget.fits) == (
        512,
        3072,
        64,
        3648,
        True,
    )


def test_rows_worked_by_hand():
    # wo = (13 + 2 - 4 - 1) // 2 + 1 = 6, so rows = (16 // 6 + 1) * 4 + 1 + 2 * 3 = 19.
    options = {"stride": (1, 4, 2), "padding": (0, 0, 1), "dilation": (1, 3, 1)}
    budget = l1_budget((2, 40, 13), (2, 3, 5), **options)
    assert (budget.weight, budget.input) == (15 * 512, 19 * 13 * 32)
    assert l1_budget((2, 10, 13), (2, 3, 5), **options).input == 10 * 13 * 32


def test_a_full_buffer_does_not_fit():
    assert l1_budget((1, 2, 8183), 1).total == 524288
    assert not l1_budget((1, 2, 8183), 1).fits
    assert l1_budget((1, 2, 8182), 1).fits
