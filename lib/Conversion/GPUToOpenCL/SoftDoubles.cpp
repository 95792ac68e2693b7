// Many mobile GPUs have no `f64`. Counts and some last steps are in `f64` on
// every other device, so here they are computed on integers, to the same bits.

#include "Steps.h"

using namespace mlir;

StringRef red::getSoftDoubleSource() {
  return R"(
// IEEE 754 arithmetic on the bits of 64-bit floats.
#ifndef RED_F64
#define RED_F64
#define F64_INFINITY 0x7FF0000000000000ul
#define F64_NAN 0x7FF8000000000000ul

ulong f64_sign(ulong x) { return x & 1ul << 63; }
ulong f64_magnitude(ulong x) { return x ^ f64_sign(x); }
ulong f64_negate(ulong x) { return x ^ 1ul << 63; }
bool f64_isnan(ulong x) { return f64_magnitude(x) > F64_INFINITY; }
bool f64_are_numbers(ulong a, ulong b) { return !f64_isnan(a) && !f64_isnan(b); }
// An integer that rises with x.
long f64_rank(ulong x) { return f64_sign(x) ? -(long)f64_magnitude(x) : (long)x; }

// A finite magnitude is its digits times 2 to its exponent.
int f64_exponent(ulong x) { return max((int)(f64_magnitude(x) >> 52), 1) - 1075; }
ulong f64_digits(ulong x) { return f64_magnitude(x) - ((ulong)(f64_exponent(x) + 1074) << 52); }

// The magnitude nearest to that, in a format with this fraction and bias. The
// lowest digit also stands for all that were lost below it.
ulong f64_round(ulong digits, int exponent, int fraction, int bias) {
  if (digits == 0)
    return 0;
  const int shift = (int)clz(digits) - 1;
  digits = shift < 0 ? digits >> 1 | (digits & 1) : digits << shift;
  const int field = exponent + 62 - shift + bias;
  const int dropped = 62 - fraction + max(1 - field, 0);
  if (field > 2 * bias || dropped > 63)
    return field > 0 ? (ulong)(2 * bias + 1) << fraction : 0;
  const ulong kept = digits >> dropped;
  const bool isUp = (digits << (64 - dropped) | (kept & 1)) > 1ul << 63;
  return ((ulong)max(field - 1, 0) << fraction) + kept + isUp;
}

ulong f64_from_ulong(ulong n) { return f64_round(n, 0, 52, 1023); }
ulong f64_from_long(long n) { return f64_sign(n) | f64_from_ulong(abs(n)); }

ulong f64_to_ulong(ulong x) {
  const int exponent = clamp(f64_exponent(x), -63, 63);
  const ulong n = exponent < 0 ? f64_digits(x) >> -exponent : f64_digits(x) << exponent;
  return f64_sign(x) ? -n : n;
}

ulong f64_from_float(float x) {
  const uint size = as_uint(x) & 0x7FFFFFFF;
  const int field = max((int)(size >> 23), 1);
  const ulong sign = (ulong)(as_uint(x) >> 31) << 63;
  if (field == 255)
    return sign | (isnan(x) ? F64_NAN : F64_INFINITY);
  return sign | f64_round(size - ((field - 1) << 23), field - 150, 52, 1023);
}

float f64_to_float(ulong x) {
  const ulong size = f64_round(f64_digits(x), f64_exponent(x), 23, 127);
  return as_float((uint)(f64_sign(x) >> 32 | (f64_isnan(x) ? 0x7FC00000 : size)));
}

ulong f64_add(ulong a, ulong b) {
  const ulong large = f64_magnitude(a) < f64_magnitude(b) ? b : a;
  const ulong small = a ^ b ^ large;
  if (f64_magnitude(large) >= F64_INFINITY)
    return small == f64_negate(large) ? F64_NAN : large;
  const int gap = min(f64_exponent(large) - f64_exponent(small), 63);
  const ulong whole = f64_digits(small) << 9;
  const ulong part = whole >> gap | (whole >> gap << gap != whole);
  const ulong digits = (f64_digits(large) << 9) + (f64_sign(a ^ b) ? -part : part);
  return f64_sign(digits ? large : a & b) | f64_round(digits, f64_exponent(large) - 9, 52, 1023);
}

ulong f64_multiply(ulong a, ulong b) {
  const ulong large = max(f64_magnitude(a), f64_magnitude(b));
  const ulong small = min(f64_magnitude(a), f64_magnitude(b));
  if (large >= F64_INFINITY || small == 0)
    return f64_sign(a ^ b) | (large < F64_INFINITY ? 0 : small == 0 ? F64_NAN : large);
  const int shiftA = clz(f64_digits(a)), shiftB = clz(f64_digits(b));
  const ulong x = f64_digits(a) << shiftA, y = f64_digits(b) << shiftB;
  const int exponent = f64_exponent(a) - shiftA + f64_exponent(b) - shiftB + 64;
  return f64_sign(a ^ b) | f64_round(mul_hi(x, y) | (x * y != 0), exponent, 52, 1023);
}

ulong f64_divide(ulong a, ulong b) {
  const bool isHuge = f64_magnitude(a) == F64_INFINITY || f64_magnitude(b) == 0;
  const bool isTiny = f64_magnitude(a) == 0 || f64_magnitude(b) == F64_INFINITY;
  if (!f64_are_numbers(a, b) || (isHuge && isTiny))
    return F64_NAN;
  if (isHuge || isTiny)
    return f64_sign(a ^ b) | (isHuge ? F64_INFINITY : 0);
  const int shiftA = clz(f64_digits(a)) - 11, shiftB = clz(f64_digits(b)) - 11;
  const ulong divisor = f64_digits(b) << shiftB;
  // Long division, 10 bits at a time.
  ulong rest = f64_digits(a) << shiftA, digits = 0;
  for (int step = 0; step < 6; ++step) {
    const ulong more = (rest << 10) / divisor;
    digits = (digits << 10) + more;
    rest = (rest << 10) - more * divisor;
  }
  const int exponent = f64_exponent(a) - shiftA - f64_exponent(b) + shiftB - 60;
  return f64_sign(a ^ b) | f64_round(digits | (rest != 0), exponent, 52, 1023);
}
#endif
)";
}
