"""How compiled code gives up, and leaves no memory behind."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import callconv, lowering
from numba.core.errors import UnsupportedError
from numba.core.unsafe import eh

from islands.compiling import Unsure
from islands.compiling.faithful.borrowing import borrowed_in

RARELY = [1, 100_000]  # LLVM takes these as the odds of a branch.
_SUCCESSES = callconv.RETCODE_OK, callconv.RETCODE_NONE


# Numba's last step, from typed code to LLVM's, is a class of one library for a CPU and of another
# for a GPU. What both need is therefore mixed in.
Lower: Any = object


class Failing(Lower):
    """Ways to give up."""

    def init(self) -> None:
        super().init()
        self._exits: dict[str, Any] = {}

    def fail_if(self, condition: Any, reason: str) -> None:
        """Fail, when the code runs, if `condition` holds."""
        builder = self.builder
        if reason not in self._exits:
            self._exits[reason] = builder.append_basic_block("unsure")
            with builder.goto_block(self._exits[reason]):
                self.return_exception(Unsure, (reason,))
        sure = builder.append_basic_block("sure")
        builder.cbranch(condition, self._exits[reason], sure).set_weights(RARELY)
        builder.position_at_end(sure)

    def refuse(self, reason: str) -> None:
        """Fail now, so that the function is not compiled."""
        raise UnsupportedError(reason, loc=self.loc)

    def callee(self, call: Any) -> Any:
        """Return the Python function that is called, or the name of a method."""
        return getattr(self.typeof(call.func.name), "typing_key", None)


class Guards(Failing, lowering.Lower):
    """On a CPU, where a call that has given up is made again, so that it must leave no trace."""

    def init(self) -> None:
        super().init()
        typemap = self.fndesc.typemap
        self._borrowed = set() if self.generator_info else borrowed_in(self.func_ir, typemap)
        self._counting = True
        self._owners = [n for n in typemap if n not in self._borrowed and self._owns(typemap[n])]
        self._singly_assigned_vars -= set(self._owners)  # This gives each a place on the stack.

    def pre_block(self, block: Any) -> None:
        # No `except` may catch a guard's failure, so every error leaves and Python handles it.
        super().pre_block(block)
        self.builder._in_try_block = False

    def lower_static_try_raise(self, inst: Any) -> None:
        self.fail_if(ir.IntType(1)(1), "it catches an exception")

    def lower_call(self, resty: Any, expr: Any) -> Any:
        function = self.callee(expr)
        if function in (eh.mark_try_block._defn, eh.end_try_block._defn, eh.exception_check._defn):
            return self.context.get_constant_null(resty)
        return super().lower_call(resty, expr)

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        """A borrowed value gives its reference back at once, and LLVM then drops the pair."""
        if name in self._borrowed:
            self.decref(self.typeof(name), value)
        self._counting = name not in self._borrowed
        super().storevar(value, name, argidx)
        self._counting = True

    def delvar(self, name: str) -> None:
        self._counting = name not in self._borrowed
        super().delvar(name)
        self._counting = True

    def decref(self, kind: Any, value: Any) -> None:
        if self._counting:
            super().decref(kind, value)

    def post_lower(self) -> None:
        """Numba frees nothing when a function fails, and here that may happen in every call."""
        owners = [name for name in self._owners if name in self.varmap]
        failures = [block for block in self.function.blocks if _fails(block.terminator)]
        if owners and failures and not self.generator_info:
            builder, tidy = self.builder, self.builder.append_basic_block("tidy")
            builder.position_at_end(tidy)
            status = builder.phi(callconv.errcode_t)
            for name in owners:
                self.decref(self.typeof(name), builder.load(self.varmap[name]))
            builder.ret(status)
            for block in failures:
                status.add_incoming(block.terminator.return_value, block)
                builder.position_at_end(block)
                builder.remove(block.terminator)
                builder.branch(tidy)
        super().post_lower()

    def _owns(self, kind: Any) -> bool:
        """Whether a value may hold memory of its own. The genome and the data are read-only."""
        if isinstance(kind, types.BaseTuple):
            return any(map(self._owns, kind))
        if isinstance(kind, types.Pair):
            return self._owns(kind.first_type)
        if isinstance(array := getattr(kind, "array_type", kind), types.Array):
            return array.mutable
        if isinstance(kind, types.BoundFunction):
            return self._owns(kind.this)
        return self.context.data_model_manager[kind].contains_nrt_meminfo()


def _fails(last: Any) -> bool:
    return isinstance(last, ir.Ret) and all(last.return_value is not ok for ok in _SUCCESSES)
