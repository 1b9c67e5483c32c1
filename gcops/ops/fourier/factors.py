"""How a length is factored into passes and radices, and the tables that go with that."""

import math
from functools import lru_cache

import numpy as np

from gcops.core.constant import Constant
from gcops.core.dtypes import DType, NumpyArray
from gcops.core.shapes import Shape, ceil_div, next_power_of_two
from gcops.core.tuning import Tuning

MAX_STAGES = 4  # in one pass
PRIMES = 2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31
COMPOSITE_RADICES = 4, 6, 8, 9, 10, 12, 14, 15, 16  # two factors, each 4 or a prime


def _fewest_factors(number: int, most: int, factors: list[int]) -> Shape | None:
    """A product of up to `most` of the ascending `factors`: short, then even. Largest first."""

    def search(rest: int, count: int, limit: int) -> Shape | None:
        if rest == 1:
            return ()
        for factor in factors:
            if factor <= limit and rest % factor == 0 and factor**count >= rest:
                others = search(rest // factor, count - 1, factor)
                if others is not None:
                    return factor, *others
        return None

    return next(filter(None, (search(number, n, number) for n in range(1, most + 1))), None)


@lru_cache(maxsize=1024)
def radices_of(points: int, max_radix: int, max_prime: int) -> Shape | None:
    """The stages of one pass, or None if no butterflies make up `points`."""
    radices = [n for n in PRIMES if n <= max_prime]
    radices += [n for n in COMPOSITE_RADICES if n <= max_radix]
    return (1,) if points == 1 else _fewest_factors(points, MAX_STAGES, sorted(radices))


def passes_of(points: int, alone: int, among_others: int, tuning: Tuning) -> Shape | None:
    """The length of each pass, or None if `points` has a prime factor with no butterfly.

    A pass has up to `alone` points if it is the only one, and else up to `among_others`.
    """

    def is_pass(length: int) -> bool:
        return radices_of(length, tuning.fft_radix, tuning.fft_prime) is not None

    if points <= alone and is_pass(points):
        return (points,)
    lengths = [n for n in range(2, among_others + 1) if points % n == 0 and is_pass(n)]
    return _fewest_factors(points, points.bit_length(), lengths)


def convolution_length(points: int) -> int:
    """A fast length for Bluestein's convolution, which must not wrap around onto itself."""
    return min(odd * next_power_of_two(ceil_div(2 * points - 1, odd)) for odd in (1, 3, 5, 9))


def _roots(exponents: NumpyArray, order: int) -> NumpyArray:
    """exp(-2 pi i exponents / order), reduced in integers, so that -1 and i are exact."""
    quadrants = (8 * exponents + order) // (2 * order)
    rest = np.exp(-0.5j * np.pi * (4 * exponents - quadrants * order) / order)
    return np.asarray(rest * np.array([1, -1j, -1, 1j])[quadrants % 4])


def _table(values: NumpyArray, dtype: DType) -> Constant:
    return Constant(np.stack([values.real, values.imag], -1).astype(dtype))


@lru_cache(maxsize=64)
def twiddles(radices: Shape, dtype: DType) -> Constant:
    """The table that shaders/fourier/fft.comp describes."""
    parts = [np.ones(1)]
    for stage, radix in enumerate(radices):
        length = math.prod(radices[:stage])
        exponents = np.outer(np.arange(1, radix), np.arange(length))
        parts.append(_roots(exponents.ravel(), length * radix))
    parts += [_roots(np.arange(max(radices)), radix) for radix in radices]
    points = math.prod(radices)
    parts.append(_roots(np.arange(points // 2 + 1), 2 * points))
    return _table(np.concatenate(parts), dtype)


@lru_cache(maxsize=4)
def chirps(points: int, dtype: DType) -> tuple[Constant, Constant, Constant]:
    """Bluestein's factors: before the convolution, on its spectrum, and after it.

    The last two are conjugated, since the inverse FFT is a forward one between conjugations.
    """
    length = convolution_length(points)
    chirp = _roots(np.arange(points) ** 2 % (2 * points), 2 * points)
    kernel = np.zeros(length, complex)
    kernel[:points] = chirp
    kernel[length - points + 1 :] = chirp[:0:-1]
    spectrum = np.fft.ifft(kernel)
    return _table(chirp, dtype), _table(spectrum, dtype), _table(chirp.conj(), dtype)
