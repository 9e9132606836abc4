"""Guards on operators and functions of numbers."""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from islands.compiling.faithful.guards import Failing
from islands.compiling.faithful.origins import (
    HUGE,
    NUMBERS,
    PYTHON,
    SMALL,
    TRUTH,
    combined,
    is_numpys,
    origins_in,
    promotes,
)
from islands.compiling.faithful.sums import WORD
from islands.compiling.intrinsics import ListedType
from islands.compiling.source import package_of

DIVISIONS = operator.truediv, operator.floordiv, operator.mod, divmod
POWERS = operator.pow, pow, np.power
SHIFTS = operator.lshift, operator.rshift
CARRYING = {operator.add: "sadd", operator.sub: "ssub", operator.mul: "smul"}
TO_WHOLE = int, round, math.floor, math.ceil, math.trunc
TOO_LARGE = "it needs whole numbers beyond 64 bits"
NEGATIVE_POWER = "it raises a whole number to a negative power; write the base as a float"
NO_RESULT = "a power or a math function has no finite result"
LARGEST_EXPONENT = 2**16  # Beyond it, Numba works in floats.
ALWAYS = cgutils.true_bit


class Arithmetic(Failing):
    def init(self) -> None:
        super().init()
        self.origins = origins_in(self.func_ir, self.fndesc.typemap)

    def lower_expr(self, resty: Any, expr: Any) -> Any:
        if expr.op in ("binop", "inplace_binop"):
            function = expr.fn if expr.op == "binop" else expr.immutable_fn
            operands = [expr.lhs, expr.rhs]
        elif expr.op == "unary":
            function, operands = expr.fn, [expr.value]
        elif expr.op == "call" and expr.args:
            function, operands = self.callee(expr), expr.args
        else:
            return super().lower_expr(resty, expr)
        kinds = [self.typeof(operand.name) for operand in operands]
        if not all(isinstance(kind, NUMBERS) for kind in kinds):
            self._before_collections(function, operands, kinds)
            return super().lower_expr(resty, expr)
        if function in (operator.is_, operator.is_not):
            self.refuse("it compares numbers with `is`; write ==")
        self._before(function, operands, kinds)
        result = super().lower_expr(resty, expr)
        if isinstance(resty, types.Float):
            self._after_real(function, operands, result)
        elif function is divmod and isinstance(resty[0], types.Integer):
            quotient = self.builder.extract_value(result, 0)  # The remainder is never the larger.
            self._after_whole(function, operands, quotient, resty[0])
        elif isinstance(resty, types.Integer) and (expr.op != "call" or promotes(function)):
            self._after_whole(function, operands, result, resty)
        return result

    def value(self, variable: Any, kind: Any = types.int64) -> Any:
        return self._cast_var(variable, kind)

    def _before(self, function: Any, operands: list[Any], kinds: list[Any]) -> None:
        builder, first, last = self.builder, operands[0], operands[-1]
        origins = [self.origins[operand.name] for operand in operands]
        pythons = not any(map(is_numpys, origins))  # Python's rules may be the ones that hold.
        whole = not any(isinstance(kind, types.Float) for kind in kinds)
        unsigned = [o for o, kind in zip(origins, kinds, strict=True) if kind == types.uint64]
        if {HUGE} in unsigned and package_of(function) == "_operator":
            self.fail_if(ALWAYS, TOO_LARGE)
        elif function in DIVISIONS and (pythons or function is not operator.truediv):
            divisor = self.value(last, types.int64 if whole else types.float64)
            self.fail_if(cgutils.is_scalar_zero(builder, divisor), "it divides by zero")
        elif function in POWERS and whole:
            self._guard_exponent(last)
            if pythons:
                self._guard_large_power(first, last)
        elif function in SHIFTS:
            base, places = self.value(first), self.value(last)
            self.fail_if(builder.icmp_unsigned(">", places, WORD(63)), TOO_LARGE)
            if pythons and function is operator.lshift:
                back = builder.ashr(builder.shl(base, places), places)
                self.fail_if(builder.icmp_signed("!=", back, base), TOO_LARGE)
        elif function in CARRYING and whole and pythons:
            # Counting in small steps never gets there, and a check would stop loops vectorising.
            small = any({*origin} <= {SMALL, TRUTH} for origin in origins)
            counting = small and not any(HUGE in origin for origin in origins)
            if function is operator.mul or not counting:
                carrying = getattr(builder, CARRYING[function] + "_with_overflow")
                both = carrying(self.value(first), self.value(last))
                self.fail_if(builder.extract_value(both, 1), TOO_LARGE)
        elif function in TO_WHOLE and not whole and len(operands) == 1:
            self.fail_if(
                builder.not_(self.within(self.value(first, types.float64), 2**63)), TOO_LARGE
            )
        elif function is round and not whole and not is_numpys(origins[0]):
            self._guard_tie(first, last)
        elif function is operator.invert and isinstance(kinds[0], types.Boolean) and pythons:
            self.fail_if(ALWAYS, "it applies ~ to a Python bool; write `not`")

    def _guard_large_power(self, base: Any, exponent: Any) -> None:
        builder = self.builder
        reals = [self.value(base, types.float64), self.value(exponent, types.float64)]
        modest = builder.and_(self.within(reals[0], 2**15), self.within(reals[1], 5))
        with builder.if_then(builder.not_(modest)):
            power = self._llvm("pow", *reals)
            self.fail_if(builder.not_(self.within(power, 2**62.9)), TOO_LARGE)

    def _guard_tie(self, number: Any, digits: Any) -> None:
        """Python rounds the exact decimal. Numba scales it first, which may make or break a tie."""
        builder, real = self.builder, ir.DoubleType()
        scale = self._llvm("pow", real(10), self.value(digits, types.float64))
        scaled = builder.fmul(self.value(number, types.float64), scale)
        margin = builder.fsub(builder.fsub(scaled, self._llvm("floor", scaled)), real(0.5))
        self.fail_if(self.within(builder.fdiv(margin, scaled), 1e-15), "it rounds a tie")

    def _llvm(self, name: str, *reals: Any) -> Any:
        function = self.module.declare_intrinsic(f"llvm.{name}", [reals[0].type])
        return self.builder.call(function, reals)

    def _after_real(self, function: Any, operands: list[Any], result: Any) -> None:
        """Python raises an error, or gives a complex number, where NumPy gives inf or NaN."""
        pythons = not any(is_numpys(self.origins[operand.name]) for operand in operands)
        if package_of(function) != "math" and not (function in POWERS and pythons):
            return
        builder = self.builder
        with builder.if_then(builder.not_(self.within(result, math.inf)), likely=False):
            fault = builder.fcmp_unordered("uno", result, result)
            finite = ALWAYS
            for operand in operands:
                real = self.value(operand, types.float64)
                finite = builder.and_(finite, self.within(real, math.inf))
            self.fail_if(builder.or_(fault, finite), NO_RESULT)

    def _after_whole(self, function: Any, operands: list[Any], result: Any, kind: Any) -> None:
        """NumPy keeps a narrow type narrow, and adds two bools as `or`. Numba widens them."""
        first, last = (self.origins[operand.name] for operand in (operands[0], operands[-1]))
        for scalar in sorted(combined(first, last, kind) - {PYTHON}, key=str):
            if scalar is np.bool_:
                if function in (operator.sub, operator.neg):
                    self.fail_if(ALWAYS, "it subtracts NumPy bools; wrap one in int()")
                self.guard_range(result, kind, 0, 1, "it adds NumPy bools; wrap one in int()")
            elif scalar is np.int32 and function in (operator.add, operator.sub):
                pass  # The usual counter of an innermost loop is left to the checks on samples.
            elif np.dtype(scalar).kind in "iu" and np.dtype(scalar).name != str(kind):
                limits, reason = np.iinfo(scalar), f"it overflows {np.dtype(scalar)}"
                self.guard_range(result, kind, limits.min, limits.max, reason)
                for operand in operands:  # NumPy refuses a Python number that does not fit.
                    if not is_numpys(self.origins[operand.name]):
                        number = self.value(operand)
                        self.guard_range(number, types.int64, limits.min, limits.max, reason)

    def _before_collections(self, function: Any, operands: list[Any], kinds: list[Any]) -> None:
        if package_of(function) == "_operator" and function is not operator.contains:
            arrays = {type(kind) for kind in kinds if isinstance(kind, types.Array)}
            if arrays == {ListedType} and function not in (operator.is_, operator.is_not):
                self.refuse("it applies an operator to a whole list in its data; pass an array")
        if function in POWERS and all(is_whole(kind) for kind in kinds):
            if isinstance(kinds[-1], types.Array):
                exponents, signature = [self.loadvar(operands[-1].name)], types.boolean(kinds[-1])
                wild = self.context.compile_internal(self.builder, _any_wild, signature, exponents)
                self.fail_if(wild, NEGATIVE_POWER)
            else:
                self._guard_exponent(operands[-1])

    def _guard_exponent(self, exponent: Any) -> None:
        wild = self.builder.icmp_unsigned(">", self.value(exponent), WORD(LARGEST_EXPONENT))
        self.fail_if(wild, NEGATIVE_POWER)

    def within(self, real: Any, limit: float) -> Any:
        """Return whether a float's size is below `limit`, which NaN's is not."""
        return self.builder.fcmp_ordered("<", self._llvm("fabs", real), real.type(limit))

    def guard_range(self, whole: Any, kind: Any, low: int, high: int, reason: str) -> None:
        offset = self.builder.sub(
            self.context.cast(self.builder, whole, kind, types.int64), WORD(low)
        )
        span = WORD(min(high, 2**63 - 1) - low)
        self.fail_if(self.builder.icmp_unsigned(">", offset, span), reason)


def is_whole(kind: Any) -> bool:
    """Whether this is the type of a whole number, or of an array of them."""
    return isinstance(kind.dtype if isinstance(kind, types.Array) else kind, types.Integer)


def _any_wild(array: np.ndarray) -> bool:
    wild = False
    for exponent in array.flat:
        wild |= exponent < 0 or exponent > LARGEST_EXPONENT
    return wild
