import numpy as np
import pytest
from scipy.stats import binomtest

from interleave import InputError
from interleave.readers.past_result_files import read_past_results
from interleave.stats.forecast import PastResult, forecast
from simulations.forecast_coverage import HISTORIES, coverage

HEADER = b"preference,preference_se,lift,lift_se\n"
PAST = [
    PastResult(0.53, 0.004, 0.016, 0.004),
    PastResult(0.48, 0.005, -0.011, 0.004),
    PastResult(0.51, 0.004, -0.002, 0.005),
    PastResult(0.55, 0.006, 0.022, 0.006),
]


def width(result):
    return result.lift.interval[1] - result.lift.interval[0]


def test_agreement():
    result = forecast(PAST)
    assert (result.agreement.agreed, result.agreement.pairs, result.lift) == (3, 4, None)
    assert result.agreement.interval == pytest.approx(tuple(binomtest(3, 4).proportion_ci()))
    assert result.significant.interval == pytest.approx(tuple(binomtest(3, 3).proportion_ci()))


def test_many_exact_pairs_give_the_line_and_its_scatter():
    leads, scatter = np.random.default_rng(0).normal(0, [[0.02], [0.004]], (2, 300))
    past = [PastResult(0.5 + lead, 1e-6, lead / 2 + off, 1e-6) for lead, off in zip(leads, scatter)]
    assert forecast(past, 0.52, 1e-6).lift.interval == pytest.approx((0.01 - 0.0078, 0.01 + 0.0078), abs=0.001)


def test_the_interval_widens_with_noise_and_with_fewer_pairs():
    assert (
        width(forecast(PAST * 5, 0.52, 0.004)) < width(forecast(PAST, 0.52, 0.004)) < width(forecast(PAST, 0.52, 0.02))
    )


def test_neither_the_unit_of_lift_nor_the_rankers_order_matters():
    plain = forecast(PAST, 0.52, 0.004).lift
    scaled = [
        PastResult(each.preference, each.preference_error, 1e4 * each.lift, 1e4 * each.lift_error) for each in PAST
    ]
    low, high = forecast(scaled, 0.48, 0.004).lift.interval
    assert (-high / 1e4, -low / 1e4) == pytest.approx(plain.interval, abs=1e-6)


def test_a_result_beyond_the_past_is_flagged():
    assert [forecast(PAST, preference, 0.004).lift.extrapolated for preference in (0.46, 0.44)] == [False, True]


@pytest.mark.parametrize("history", ["as the model assumes", "noisy preferences"])
def test_coverage_with_four_pairs(history):
    assert coverage(HISTORIES[history], 4, runs=30)[0] >= 0.9


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((PAST[:2],), "takes 3 to 5,000"),
        ((PAST, 0.52), "needs both"),
        ((PAST, 52, 0.1), "share from 0 to 1"),
        ((PAST, 0.52, float("nan")), "standard error"),
        ((PAST, 0.52, 0.01, 0), "alpha"),
    ],
)
def test_bad_arguments(arguments, cause):
    with pytest.raises(InputError, match=cause):
        forecast(*arguments)


@pytest.mark.parametrize(
    "content",
    [
        HEADER + b"0.525,0.005,-0.01,0.0025\n",
        HEADER + b"52.5%,0.5%,-1%,0.25%\n",
        b"Our tests\n\nName;Lift;Lift SE;Preference;Preference SE\nx;-1,00 %;0,25 %;0,525;0,005\n",
        b'{"preference": 0.525, "preference_se": 0.005, "lift": -0.01, "lift_se": 0.0025}',
    ],
)
def test_files_as_people_save_them(content):
    assert read_past_results(content) == [PastResult(0.525, 0.005, -0.01, 0.0025)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"preference,lift\n0.5,1\n", "needs a header"),
        (HEADER + b"52.5,0.5,1,1\n", "line 2: a preference is a share"),
        (HEADER + b"0.5,0.01,1.2%,0.4\n", "line 2: write every lift and its error with a % sign"),
        (HEADER + b"0.5,0.01,1,0\n", "line 2: .* above 0"),
        (HEADER + b"0.5,0.01,1\n", "line 2: the lift error is missing"),
    ],
)
def test_bad_files(content, cause):
    with pytest.raises(InputError, match=cause):
        read_past_results(content)
