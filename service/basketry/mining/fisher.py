"""Fisher's exact test, one-sided: the chance that two sides meet at least this often by luck.

The first term of the hypergeometric tail uses Loader's saddle-point form ("Fast and Accurate
Computation of Binomial Probabilities", 2000), which keeps its precision at any number of baskets.
"""

import math

import numpy as np
from numpy.typing import NDArray

from basketry.mining.intrinsics import read_shared
from basketry.mining.jit import Int64s, kernel, step

_LOG_TAU = math.log(math.tau)
# log(n!) less Stirling's formula, for the n at which its series is too rough
_SMALL_ERRORS = np.array(
    [0.0] + [math.lgamma(n + 1) - (n + 0.5) * math.log(n) + n - _LOG_TAU / 2 for n in range(1, 32)]
)


def adjusted(
    logarithms: NDArray[np.float64], sizes: Int64s, items: int, most_consequents: int
) -> NDArray[np.float64]:
    """Bonferroni's correction, with half the level for size 2, a quarter for size 3, and so on.

    Each size's share is spread over all the rules of that size that so many items allow (Webb,
    "Layered critical values", 2008).
    """
    distinct, positions = np.unique(sizes, return_inverse=True)

    def log_factor(size: int) -> float:
        splits = sum(
            math.comb(size, each) for each in range(1, min(most_consequents, size - 1) + 1)
        )
        return math.log(2 ** (size - 1) * max(math.comb(items, size), 1) * splits)

    factors: NDArray[np.float64] = np.array(list(map(log_factor, distinct.tolist())))
    return np.exp(np.minimum(logarithms + factors[positions], 0))


def log_p_values(
    both: Int64s, lefts: Int64s, rights: Int64s, baskets: int, stop: Int64s
) -> NDArray[np.float64]:
    out = np.empty(len(both))
    _fill(both, lefts, rights, baskets, out, stop)
    return out


@kernel
def _fill(
    both: Int64s,
    lefts: Int64s,
    rights: Int64s,
    baskets: int,
    out: NDArray[np.float64],
    stop: Int64s,
) -> None:
    total = float(baskets)
    for at in range(len(out)):
        if read_shared(stop, 0):
            return
        count, left, right = float(both[at]), float(lefts[at]), float(rights[at])
        if count <= max(0.0, left + right - total):
            out[at] = 0
        elif count * total >= left * right:
            out[at] = _falling_tail(count, left, right, total)
        else:  # fewer than `count` in the right side is more than `left - count` outside it
            out[at] = math.log1p(
                -math.exp(_falling_tail(left - count + 1, left, total - right, total))
            )


@step
def _falling_tail(count: float, left: float, right: float, total: float) -> float:
    """The log of P(at least `count`), for a count from the mean up, where the terms only shrink."""
    share, rest = left / total, (total - left) / total
    first = _log_binomial(count, right, share, rest) + _log_binomial(
        left - count, total - right, share, rest
    )
    first -= _log_binomial(left, total, share, rest)
    term = terms = 1.0
    while term > 1e-17 * terms:
        term *= (
            (left - count) * (right - count) / ((count + 1) * (total - left - right + count + 1))
        )
        terms += term
        count += 1
    return first + math.log(terms)


@step
def _log_binomial(hits: float, trials: float, share: float, rest: float) -> float:
    misses = trials - hits
    result = -_deviance(hits, trials * share) - _deviance(misses, trials * rest)
    if hits and misses:
        result += _stirling_error(trials) - _stirling_error(hits) - _stirling_error(misses)
        result -= (_LOG_TAU + math.log(hits * misses / trials)) / 2
    return result


@step
def _deviance(seen: float, expected: float) -> float:
    """seen * log(seen / expected) + expected - seen, without cancelling when the two are close."""
    if abs(seen - expected) >= 0.1 * (seen + expected):
        return seen * math.log(seen / expected) + expected - seen if seen else expected
    ratio = (seen - expected) / (seen + expected)
    result, power = (seen - expected) * ratio, 2 * seen * ratio
    for odd in range(3, 21, 2):
        power *= ratio * ratio
        result += power / odd
    return result


@step
def _stirling_error(n: float) -> float:
    if n < len(_SMALL_ERRORS):
        return float(_SMALL_ERRORS[int(n)])
    square = n * n
    return (1 / 12 - (1 / 360 - (1 / 1260 - 1 / 1680 / square) / square) / square) / n
