"""Compiles and calls a program from Python, through the C API: `host.py target/release/libwhale_c.so`."""

import ctypes
import sys
from ctypes import POINTER, byref, c_char_p, c_double, c_int64, c_size_t, c_ssize_t, c_uint32, c_void_p
from typing import Any

SOURCE = b"""void say(const char *);

long sum(const int *numbers, long count) {
    long total = 0;
    if (count < 5) say("summing");
    for (long i = 0; i < count; i++) total += numbers[i];
    return total;
}"""

# These mirror c-api/include/whale.h.
VOID, I64, POINTER_TYPE, BYTES = 0, 5, 12, 13


class Bytes(ctypes.Structure):
    _fields_ = [("start", c_void_p), ("size", c_size_t)]


class Contents(ctypes.Union):
    _fields_ = [("i", c_int64), ("f", c_double), ("pointer", c_void_p), ("bytes", Bytes)]


class Value(ctypes.Structure):
    _fields_ = [("type", c_uint32), ("of", Contents)]


class Trap(ctypes.Structure):
    _fields_ = [("reason", c_char_p), ("function", c_char_p), ("file", c_char_p), ("line", c_uint32), ("column", c_uint32)]


Import = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_void_p, POINTER(Value), POINTER(Value))

library = ctypes.CDLL(sys.argv[1])
library.whale_compiler_new.restype = c_void_p
library.whale_error_message.restype = c_char_p
library.whale_error_trap.restype = POINTER(Trap)


class WhaleError(Exception):
    pass


def whale(name: str, *arguments: Any) -> None:
    """Calls a function that returns a whale_error, and raises that."""
    function = getattr(library, f"whale_{name}")
    function.restype = c_void_p
    if error := c_void_p(function(*arguments)):
        message = library.whale_error_message(error).decode()
        if trap := library.whale_error_trap(error):
            it = trap.contents
            message = f"trap: {it.reason.decode()} in {it.function.decode()} at {it.file.decode()}:{it.line}"
        library.whale_error_free(error)
        raise WhaleError(message)


def say(_data: int, program: int, arguments: Any, _result: Any) -> None:
    text, length = c_void_p(arguments[0].of.pointer), c_size_t()
    whale("text_length", c_void_p(program), text, byref(length))
    letters = ctypes.create_string_buffer(length.value)
    whale("read", c_void_p(program), text, c_ssize_t(0), length, letters)
    print("the program says:", letters.raw.decode())


def main() -> None:
    module, program, function = c_void_p(), c_void_p(), c_void_p()
    compiler, callback = c_void_p(library.whale_compiler_new()), Import(say)
    whale("module_parse", b"sum.c", SOURCE, c_size_t(len(SOURCE)), byref(module))
    whale("compiler_import", compiler, b"say", (c_uint32 * 1)(POINTER_TYPE), c_size_t(1), VOID, callback, None)
    whale("compile", compiler, module, byref(program))
    whale("program_function", program, b"sum", byref(function))

    numbers = (ctypes.c_int * 4)(1, 2, 3, 4)
    lent = Value(BYTES, Contents(bytes=Bytes(ctypes.addressof(numbers), ctypes.sizeof(numbers))))
    for count in (4, 5, 2):
        arguments, result = (Value * 2)(lent, Value(I64, Contents(i=count))), Value()
        try:
            whale("call", function, arguments, c_size_t(2), byref(result))
            print(result.of.i)
        except WhaleError as error:
            print(error)

    library.whale_function_free(function)
    library.whale_program_free(program)
    library.whale_compiler_free(compiler)
    library.whale_module_free(module)


main()
