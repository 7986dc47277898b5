"""The types of a program, and how its objects lie in memory.

The language has a heap of its own: one large variable. A reference is the number of a word in it, and 0 is `None`. Since
that variable holds only numbers, Whale checks at most its bounds. Each block starts with its count of references.
"""

from __future__ import annotations

import ast
from dataclasses import dataclass

from nodes import BYTES, F64, I32, I64, U8, U32, U64, Node, binary, branch, call, cast, function, imported, intrinsic
from nodes import literal, members, node, run, store

PRIMITIVES = {"int": I64, "float": F64, "bool": "Bool", "None": "Void", "byte": U8, "size": U64, "c_int": I32}
PRIMITIVES |= {"Text": BYTES, "Block": U32}
LIBRARY = {"putchar": ([I32], I32), "snprintf": ([BYTES, U64, BYTES], I32), "strtod": ([BYTES, {"Ptr": BYTES}], F64)}
HEAP_WORDS, FIRST_WORD, NULL = 1 << 27, 64, literal(0, U32)


@dataclass(frozen=True)
class Type:
    name: str
    args: tuple[Type, ...] = ()

    def __str__(self) -> str:
        return f"{self.name}[{', '.join(map(str, self.args))}]" if self.args else self.name

    @property
    def is_object(self) -> bool:
        return self.name not in PRIMITIVES

    @property
    def node(self) -> Node:
        return PRIMITIVES.get(self.name, U32)


INT, FLOAT, BOOL, BYTE, NONE, STR, TEXT = map(Type, ["int", "float", "bool", "byte", "None", "str", "Text"])


def place_at(reference: Node, ty: Node, more: Node = None) -> Node:
    """The mask changes no reference, but shows Whale that each field lies in the heap."""
    distance = binary(cast(reference if more else binary(reference, "BitAnd", literal(HEAP_WORDS - 1, U32)), I64), "Mul", literal(8))
    pointer = intrinsic("offset", {"AddressOf": {"Var": "heap"}}, binary(distance, "Add", more) if more else distance)
    return {"Deref": cast(pointer, {"Ptr": ty})}


def field(reference: Node, ty: Type, name: str) -> Node:
    return node("Field", base=place_at(reference, {"Named": str(ty)}), layout={"Named": str(ty)}, name=name)


def item_of(block: Node, ty: Type, index: Node) -> Node:
    return place_at(block, ty.node, binary(binary(index, "Mul", cast({"SizeOf": ty.node}, I64)), "Add", literal(8)))


class Objects:
    """The items of the module that is being written."""

    def __init__(self) -> None:
        self.fields: dict[Type, dict[str, Type]] = {}
        self.texts: dict[str, int] = {}
        self.first_free = FIRST_WORD
        self.variables: list[Node] = [{"name": "heap", "ty": node("Array", elem=U64, len=HEAP_WORDS + 1024)}]
        self.functions: list[Node] = []

    def text(self, text: str) -> Node:
        """A string that is put at the start of the heap before the program runs."""
        if text not in self.texts:
            self.texts[text], self.first_free = self.first_free, self.first_free + 3 + len(text) // 8
        return literal(self.texts[text], U32)

    def manage(self, ty: Type, has_finalizer: bool) -> None:
        """Adds the functions that make, share and free objects of a type."""
        it, held = {"Var": "it"}, [(field({"Var": "it"}, ty, name), inner) for name, inner in self.fields[ty].items()]
        count, size = field(it, ty, "$count"), binary(cast({"SizeOf": {"Named": str(ty)}}, I64), "Add", {"Var": "extra"})
        new = [node("VarDecl", name="it", ty=U32, init=call("_allocate()", size)), store(count, literal(1, U32))]
        new += [store(place, NULL) for place, inner in held if inner.is_object]
        free = [run(call(f"{ty}.__del__", it))] if has_finalizer else []
        free += [run(call(f"{inner}.release", place)) for place, inner in held if inner.is_object]
        up, down = (store(count, binary(count, op, literal(1, U32))) for op in ("Add", "Sub"))
        last = branch(binary(count, "Eq", NULL), [run(call(f"{ty}.free", it))])
        self.functions += [
            function(f"{ty}.new", {"extra": I64}, U32, [*new, {"Return": it}]),
            function(f"{ty}.free", {"it": U32}, "Void", [*free, run(call("_free()", it))]),
            function(f"{ty}.retain", {"it": U32}, U32, [branch(binary(it, "Ne", NULL), [up]), {"Return": it}]),
            function(f"{ty}.release", {"it": U32}, "Void", [branch(binary(it, "Ne", NULL), [down, last])]),
        ]

    def document(self) -> Node:
        layouts = {str(ty): {name: it.node for name, it in fields.items()} for ty, fields in self.fields.items()}
        program = {
            "types": [{"name": name, "fields": members({"$count": U32, "$class": U32} | it)} for name, it in layouts.items()],
            "declarations": [imported(name, *types, name.endswith("printf")) for name, types in LIBRARY.items()],
            "attributes": [{"function": it, "inlining": "Never"} for it in ["_throw()", *(f"{ty}.free" for ty in self.fields)]],
            "globals": [],
            "variables": self.variables,
            "functions": self.functions,
        }
        return {"format_version": 5, "semantics_version": 1, "features": ["native"], "program": program}


class Refusal(Exception):
    """The program is outside the subset."""

    def __init__(self, at: ast.AST, message: str) -> None:
        super().__init__(f"{getattr(at, 'lineno', 1)}:{getattr(at, 'col_offset', 0) + 1}: {message}")
