"""NumPy's elementwise functions as MLIR ops."""

import math
from collections.abc import Callable
from dataclasses import replace

from red._dtypes import BOOL, FLOAT32, FLOAT64, INT64, UINT64, is_float, widen_float8
from red._writer import Tensor, Writer

# A rule writes the ops of one ufunc. It takes the writer, and operands that already have one shape
# and the types that NumPy would give them.
Rule = Callable[..., Tensor]


def _by_type(
    floats: str | Rule | None,
    signed: str | Rule | None,
    unsigned: str | None = None,
    bools: str | None = None,
) -> Rule:
    """A rule that goes by the element type of its operands.

    Each argument is the name of an op, a rule, or None for no change. Without one of their own,
    unsigned integers take that of signed ones, and bools that of unsigned ones.
    """

    def write(text: Writer, *operands: Tensor) -> Tensor:
        dtype = operands[0].dtype
        choices = {"i": signed, "u": unsigned or signed, "b": bools or unsigned or signed}
        chosen = floats if is_float(dtype) else choices[dtype.kind]
        if chosen is None:
            return operands[0]
        return text.apply(chosen, *operands) if isinstance(chosen, str) else chosen(text, *operands)

    return write


def _compare(predicate: str) -> Rule:
    is_ordered = predicate not in ("eq", "ne")
    plain = _by_type(
        f"cmpf {'u' if predicate == 'ne' else 'o'}{predicate},",
        f"cmpi {'s' * is_ordered}{predicate},",
        f"cmpi {'u' * is_ordered}{predicate},",
    )

    def write(text: Writer, a: Tensor, b: Tensor) -> Tensor:
        if a.dtype == b.dtype:
            return plain(text, a, b)
        # No type holds both int64 and uint64. A negative number is below every unsigned one.
        signed = b if a.dtype == UINT64 else a
        zero = text.constant(0, signed)
        if_negative = plain(text, *(each if each is signed else zero for each in (a, b)))
        otherwise = plain(text, replace(a, dtype=UINT64), replace(b, dtype=UINT64))
        return text.apply("select", _less(text, signed, zero), if_negative, otherwise)

    return write


_less, _equal, _differs = _compare("lt"), _compare("eq"), _compare("ne")
_add = _by_type("addf", "addi", bools="ori")
_subtract = _by_type("subf", "subi")
_multiply = _by_type("mulf", "muli", bools="andi")


def select(text: Writer, condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return text.apply("select", condition, a, b)


def _invert(text: Writer, x: Tensor) -> Tensor:
    ones = -1 if x.dtype.kind == "i" else (1 << 8 * x.dtype.itemsize) - 1
    return text.apply("xori", x, text.constant(ones, x))


def _logical(op: str) -> Rule:
    return lambda text, a, b: text.apply(op, text.convert(a, BOOL), text.convert(b, BOOL))


def _absolute(text: Writer, x: Tensor) -> Tensor:
    return x if x.dtype.kind in "bu" else _by_type("math.absf", "math.absi")(text, x)


def _sign(text: Writer, x: Tensor) -> Tensor:
    zero = text.constant(0, x)
    above, below = (text.convert(_less(text, *pair), x.dtype) for pair in ((zero, x), (x, zero)))
    sign = _subtract(text, above, below)
    return text.apply("select", text.is_nan(x), x, sign) if is_float(x.dtype) else sign


def _classify(predicate: str, of_integers: bool) -> Rule:
    """The rule of `isinf` or `isfinite`, which compares the magnitude with infinity."""

    def write(text: Writer, x: Tensor) -> Tensor:
        if not is_float(x.dtype):
            return text.fill(of_integers, BOOL, x.axes)
        # Not every 8-bit float has an infinity.
        x = text.convert(x, widen_float8(x.dtype))
        return text.apply(f"cmpf {predicate},", _absolute(text, x), text.constant(math.inf, x))

    return write


def _divide_floats(text: Writer, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """The floor of the exact quotient, and the remainder, which has the sign of `b`."""
    dtype = a.dtype
    if dtype.itemsize < 4:
        wide = _divide_floats(text, text.convert(a, FLOAT32), text.convert(b, FLOAT32))
        return text.convert(wide[0], dtype), text.convert(wide[1], dtype)
    rest, zero = text.apply("remf", a, b), text.constant(0, a)
    signs_differ = text.apply("xori", _less(text, rest, zero), _less(text, b, zero))
    wraps = text.apply("andi", _differs(text, rest, zero), signs_differ)
    whole = text.apply("math.roundeven", text.apply("divf", _subtract(text, a, rest), b))
    rounded = text.apply("divf", a, b)
    quotient = text.apply(
        "math.copysign", _subtract(text, whole, text.convert(wraps, dtype)), rounded
    )
    return (
        text.apply("select", _equal(text, b, zero), rounded, quotient),
        text.apply("math.copysign", text.apply("select", wraps, _add(text, rest, b), rest), b),
    )


def _divide_integers(text: Writer, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """As NumPy: both are 0 for a divisor of 0, and the lowest number over -1 wraps."""
    is_signed = a.dtype.kind == "i"
    divide = "floordivsi" if is_signed else "divui"
    if text.is_safe_divisor(b):
        quotient = text.apply(divide, a, b)
        return quotient, _subtract(text, a, _multiply(text, quotient, b))
    is_special = _equal(text, b, text.constant(0, b))
    if is_signed:
        is_special = text.apply("ori", is_special, _equal(text, b, text.constant(-1, b)))
    safe = text.apply("select", is_special, text.constant(1, b), b)
    quotient = text.apply(divide, a, safe)
    rest = _subtract(text, a, _multiply(text, quotient, safe))
    return text.apply("select", is_special, _multiply(text, a, b), quotient), rest


def _divide(part: int) -> Rule:
    def write(text: Writer, a: Tensor, b: Tensor) -> Tensor:
        return (_divide_floats if is_float(a.dtype) else _divide_integers)(text, a, b)[part]

    return write


def _shift(left: bool) -> Rule:
    """Arith leaves a shift by the width or more undefined. NumPy shifts every bit out."""

    def write(text: Writer, a: Tensor, b: Tensor) -> Tensor:
        most = text.constant(8 * a.dtype.itemsize - 1, b)
        op = "shli" if left else "shrsi" if a.dtype.kind == "i" else "shrui"
        shifted = text.apply(op, a, text.apply("minui", b, most))
        further = text.convert(text.apply("cmpi ugt,", b, most), a.dtype)
        return text.apply(op, shifted, further)

    return write


def _raise_integers(text: Writer, base: Tensor, exponent: Tensor) -> Tensor:
    """`math.ipowi` takes the exponent as signed, so a large unsigned one needs a wider type."""
    if exponent.dtype == UINT64:
        # In 64 bits, the powers of any base repeat after 2**62 steps, once they are past 64.
        period = text.constant(2**62, exponent)
        reduced = text.apply("ori", text.apply("remui", exponent, period), period)
        exponent = text.apply("minui", exponent, reduced)
    if base.dtype.kind == "i":
        # The op would divide by 0 for 0 to a negative power. PyTorch gives 0, as for a base of 2.
        zero = text.constant(0, base)
        divides = text.apply("andi", _equal(text, base, zero), _less(text, exponent, zero))
        base = select(text, divides, text.constant(2, base), base)
    wide = (text.convert(each, INT64) for each in (base, exponent))
    return text.convert(text.apply("math.ipowi", *wide), base.dtype)


def _reciprocal(text: Writer, x: Tensor) -> Tensor:
    floats = x if is_float(x.dtype) else text.convert(x, FLOAT64)
    return text.convert(text.apply("divf", text.constant(1, floats), floats), x.dtype)


def _add_exponentials(text: Writer, a: Tensor, b: Tensor) -> Tensor:
    top = text.apply("maximumf", a, b)
    gap = _subtract(text, text.apply("minimumf", a, b), top)
    # Two equal infinities have no difference.
    gap = text.apply("select", _equal(text, a, b), text.constant(0, gap), gap)
    return _add(text, top, text.apply("math.log1p", text.apply("math.exp", gap)))


_SAME_NAME = "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh copysign"

RULES: dict[str, Rule] = {
    **{name: _by_type(f"math.{name}", None) for name in _SAME_NAME.split()},
    **{name: _by_type(f"math.{name}", None) for name in ("floor", "ceil", "trunc")},
    **{
        f"arc{name}": _by_type(f"math.a{name}", None)
        for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
    },
    "rint": _by_type("math.roundeven", None),
    # This ufunc is SciPy's.
    "erf": _by_type("math.erf", None),
    "add": _add,
    "subtract": _subtract,
    "multiply": _multiply,
    "divide": _by_type("divf", None),
    "floor_divide": _divide(0),
    "remainder": _divide(1),
    "power": _by_type("math.powf", _raise_integers),
    "square": lambda text, x: _multiply(text, x, x),
    "reciprocal": _reciprocal,
    "negative": _by_type("negf", lambda text, x: _subtract(text, text.constant(0, x), x)),
    "positive": _by_type(None, None),
    "absolute": _absolute,
    "fabs": _absolute,
    "sign": _sign,
    "maximum": _by_type("maximumf", "maxsi", "maxui"),
    "minimum": _by_type("minimumf", "minsi", "minui"),
    "fmax": _by_type("maxnumf", "maxsi", "maxui"),
    "fmin": _by_type("minnumf", "minsi", "minui"),
    "logaddexp": _add_exponentials,
    "equal": _equal,
    "not_equal": _differs,
    "less": _less,
    "less_equal": _compare("le"),
    "greater": _compare("gt"),
    "greater_equal": _compare("ge"),
    "isnan": lambda text, x: _differs(text, x, x),
    "isinf": _classify("oeq", False),
    "isfinite": _classify("olt", True),
    "logical_and": _logical("andi"),
    "logical_or": _logical("ori"),
    "logical_xor": _logical("xori"),
    "logical_not": lambda text, x: _invert(text, text.convert(x, BOOL)),
    "bitwise_and": _by_type(None, "andi"),
    "bitwise_or": _by_type(None, "ori"),
    "bitwise_xor": _by_type(None, "xori"),
    "invert": _invert,
    "left_shift": _shift(left=True),
    "right_shift": _shift(left=False),
}

# The exponents for which NumPy takes another ufunc.
SPECIAL_POWERS = {2: "square", 0.5: "sqrt", -1: "reciprocal"}

COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
