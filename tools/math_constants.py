# /// script
# dependencies = ["mpmath"]
# ///
"""Prints shaders/include/math/constants.glsl."""

import textwrap
from collections.abc import Callable, Iterator
from typing import NamedTuple

from mpmath import mp, mpf

mp.dps = 60

REDUCED_ANGLE_BITS = 12  # Cody-Waite reduction subtracts multiples of pi / 2 up to this many bits


class Format(NamedTuple):
    name: str
    bits: int
    exponent_bits: int
    suffix: str

    def literal(self, x: mpf) -> str:
        return mp.nstr(rounded(x, self.bits), 9 if self.bits == 24 else 17) + self.suffix


class Fit(NamedTuple):
    meaning: str
    function: Callable[[mpf], mpf]
    interval: tuple[float, float]
    terms: dict[str, int]
    float32_interval: tuple[float, float] | None = None  # where float32 needs a shorter one


def odd(function: Callable[[mpf], mpf]) -> Callable[[mpf], mpf]:
    """p such that function(x) = x + x**3 p(x**2)."""
    return lambda square: (function(mp.sqrt(square)) / mp.sqrt(square) - 1) / square


def scaled_normal_tail(ratio: mpf) -> mpf:
    x = 4 * (1 + ratio) / (1 - ratio)
    return mp.ncdf(-x) * mp.exp(x * x / 2) * (x + 4)


FITS = {
    "exp": Fit(
        "exp(x) = 1 + x + x^2 p(x), for |x| <= ln(2) / 2",
        lambda x: (mp.expm1(x) - x) / x**2,
        (-0.347, 0.348),
        {"F32": 6, "F64": 11},
    ),
    "atanh": Fit(
        "atanh(x) = x + x^3 p(x^2), for |x| <= 0.172",
        odd(mp.atanh),
        (0, 0.0296),
        {"F32": 4, "F64": 8},
    ),
    "sin": Fit(
        "sin(x) = x + x^3 p(x^2), for |x| <= pi / 4", odd(mp.sin), (0, 0.62), {"F32": 4, "F64": 7}
    ),
    "cos": Fit(
        "cos(x) = 1 + x^2 p(x^2), for |x| <= pi / 4",
        lambda square: (mp.cos(mp.sqrt(square)) - 1) / square,
        (0, 0.62),
        {"F32": 4, "F64": 7},
    ),
    "atan": Fit(
        "atan(x) = x + x^3 p(x^2), for |x| <= 1", odd(mp.atan), (0, 1), {"F32": 9, "F64": 21}
    ),
    "erf": Fit(
        "erf(x) = x + x p(x^2), for |x| <= 1",
        lambda square: mp.erf(mp.sqrt(square)) / mp.sqrt(square) - 1,
        (0, 1),
        {"F32": 7, "F64": 13},
    ),
    "erfc": Fit(
        "erfc(x) = exp(-p(x - 1) / 2), for 1 <= x <= ERF_LIMIT",
        lambda excess: -2 * mp.log(mp.erfc(1 + excess)),
        (0, 5),
        {"F32": 9, "F64": 25},
        float32_interval=(0, 3),
    ),
    "gaussian": Fit(
        "exp(-x / 2) = p(x), for |x| <= ln(2)",
        lambda x: mp.exp(-x / 2),
        (-0.694, 0.694),
        {"F32": 7, "F64": 12},
    ),
    "tail": Fit(
        "normal_tail(x) = exp(-x^2 / 2) p((x - 4) / (x + 4)) / (x + 4), for 0 <= x <= GAUSS_LIMIT",
        scaled_normal_tail,
        (-1, 0.81),
        {"F32": 9, "F64": 23},
        float32_interval=(-1, 0.54),
    ),
    "half_tail": Fit(
        "normal_tail(x) = 2^p(x), for 0 <= x <= 5.5. Beyond, p keeps falling.",
        lambda x: mp.log(mp.ncdf(-x), 2),
        (0, 5.5),
        {"F32": 8},
    ),
}


def rounded(x: mpf, bits: int) -> mpf:
    with mp.workprec(bits):
        return +x


def split_constant(x: mpf, form: Format, count: int, spare_bits: int = 0) -> str:
    """Floats that sum to `x`. All but the last end in `spare_bits` zeros."""
    parts = []
    for _ in range(count - 1):
        parts.append(rounded(x - sum(parts), form.bits - spare_bits))
    return f"value{count}({', '.join(map(form.literal, [*parts, x - sum(parts)]))})"


def two_over_pi(form: Format) -> str:
    """As many words as the largest angle reaches, after two words of zeros."""
    count = (2 ** (form.exponent_bits - 1) + 3 * form.bits) // 32 + 3
    with mp.workprec(32 * count + 64):
        bits = int(mp.ldexp(2 / mp.pi, 32 * (count - 2)))
    return ", ".join(f"0x{bits >> 32 * n & 0xFFFFFFFF:08X}u" for n in reversed(range(count)))


def declarations(form: Format) -> Iterator[str]:
    yield f"const value PI = {form.literal(mp.pi)};"
    yield f"const value SQRT_HALF = {form.literal(mp.sqrt(0.5))};"
    yield f"const value2 LOG2_E = {split_constant(1 / mp.ln2, form, 2)};"
    yield f"const value2 LOG10_E = {split_constant(1 / mp.ln10, form, 2)};"
    yield "// Split into short parts (Cody-Waite), whose products with a small integer are exact."
    yield f"const value2 LN_2 = {split_constant(mp.ln2, form, 2, form.exponent_bits)};"
    yield f"const value4 HALF_PI = {split_constant(mp.pi / 2, form, 4, REDUCED_ANGLE_BITS)};"
    yield f"const value CODY_WAITE_LIMIT = {2**REDUCED_ANGLE_BITS};"
    bias = 2 ** (form.exponent_bits - 1) - 1
    yield "// Where erf(x) rounds to one, and where exp(-x^2 / 2) has the exponent of zero."
    yield f"const value ERF_LIMIT = {mp.ceil(mp.erfinv(1 - mp.ldexp(0.5, -form.bits)))};"
    yield f"const value GAUSS_LIMIT = {form.literal(mp.sqrt(2 * mp.ln2 * bias))};"
    yield "// The bits of 2 / pi, from 64 places before the point."
    yield f"const uint TWO_OVER_PI[] = {{{two_over_pi(form)}}};"
    for name, fit in FITS.items():
        if form.name not in fit.terms:
            continue
        interval = (form.name == "F32" and fit.float32_interval) or fit.interval
        highest_first = mp.chebyfit(fit.function, interval, fit.terms[form.name])
        *outer, last = map(form.literal, reversed(highest_first))
        horner = "".join(f"{c}~+~x~*~(" for c in outer)[:-1] + last + ")" * (len(outer) - 1)
        yield f"\n// {fit.meaning}\nvalue {name}_polynomial(value x) {{"
        yield f"    return {horner.replace('~(', ' (')};\n}}"


def main() -> None:
    print("// Written by tools/math_constants.py. The polynomials are Chebyshev fits.")
    print("// clang-format off")
    for form in (Format("F32", 24, 8, ""), Format("F64", 53, 11, "LF")):
        print(f"\n#if VALUE == {form.name}")
        for line in "\n".join(declarations(form)).splitlines():
            print(textwrap.fill(line, 100, subsequent_indent=" " * 8).replace("~", " "))
        print("#endif")


if __name__ == "__main__":
    main()
