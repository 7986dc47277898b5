"""Short spellings of the nodes of Whale's AST; docs/ast.md describes them."""

import struct
from typing import Any

Node = Any

I64: Node = {"Int": {"bits": 64, "signed": True}}
U64: Node = {"Int": {"bits": 64, "signed": False}}
I32: Node = {"Int": {"bits": 32, "signed": True}}
U32: Node = {"Int": {"bits": 32, "signed": False}}
U8: Node = {"Int": {"bits": 8, "signed": False}}
F64: Node = {"Float": {"bits": 64}}
BYTES: Node = {"Ptr": U8}


def node(kind: str, /, **fields: Node) -> Node:
    return {kind: fields}


def literal(value: float, ty: Node = I64) -> Node:
    if isinstance(value, bool):
        return {"Lit": {"Bool": value}}
    if isinstance(value, float):
        return {"Lit": node("Float", bits=64, value="0x" + struct.pack(">d", value).hex())}
    return {"Lit": node("Int", **ty["Int"], value=str(value))}


def binary(left: Node, op: str, right: Node) -> Node:
    return node("Cmp" if op in ("Eq", "Ne", "Lt", "Le", "Gt", "Ge") else "Binary", left=left, op=op, right=right)


def cast(value: Node, ty: Node) -> Node:
    return node("Cast", value=value, ty=ty, kind="Numeric")


def call(name: str, *args: Node) -> Node:
    return node("Call", callee={"Direct": name}, args=args)


def intrinsic(name: str, *args: Node) -> Node:
    return node("Intrinsic", name=name, args=args)


def store(place: Node, value: Node) -> Node:
    return node("Store", place=place, value=value)


def run(expression: Node) -> Node:
    return {"ExprStmt": expression}


def block(body: list[Node], value: Node = None) -> Node:
    return node("Block", body=body, value=value)


def branch(cond: Node, then: list[Node], otherwise: list[Node] | None = None) -> Node:
    return node("If", cond=cond, then_body=then, else_body=otherwise or [])


def members(types: dict[str, Node]) -> list[Node]:
    return [{"name": name, "ty": ty} for name, ty in types.items()]


def function(name: str, params: dict[str, Node], result: Node, body: list[Node]) -> Node:
    how = {"convention": "Whale", "linkage": "Internal"}
    return {"name": name, "parameters": members(params), "return_type": result, "body": body} | how


def imported(name: str, params: list[Node], result: Node, variadic: bool = False) -> Node:
    signature = {"params": params, "ret": result, "convention": "SysV64", "variadic": variadic}
    return {"name": name, "signature": signature, "linkage": "External", "link_name": name}
