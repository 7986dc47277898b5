"""Compiles a typed subset of Python to Whale's AST: `compile.py program.py > program.json`."""

from __future__ import annotations

import ast
import builtins
import itertools
import json
import sys
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path

from nodes import I32, Node, binary, block, branch, call, cast, function, intrinsic, literal, node, run, store
from objects import BOOL, BYTE, FLOAT, INT, LIBRARY, NONE, NULL, PRIMITIVES, STR, TEXT, Objects, Refusal, Type, field, item_of

OPERATORS = {
    ast.Add: "Add", ast.Sub: "Sub", ast.Mult: "Mul", ast.Div: "Div", ast.FloorDiv: "Div", ast.Mod: "Rem",
    ast.BitAnd: "BitAnd", ast.BitOr: "BitOr", ast.BitXor: "BitXor", ast.LShift: "ShiftLeft", ast.RShift: "ShiftRight",
    ast.Eq: "Eq", ast.NotEq: "Ne", ast.Lt: "Lt", ast.LtE: "Le", ast.Gt: "Gt", ast.GtE: "Ge",
}  # fmt: skip
PARAMETERS = {"list": ["T"], "dict": ["K", "V"]}
ERRORS = {name: it for name, it in vars(builtins).items() if isinstance(it, type) and issubclass(it, BaseException)}
THROWN, MESSAGE = {"Var": "global _thrown"}, {"Var": "global _message"}


@dataclass(frozen=True)
class Value:
    """An object is `owned` if this holds one of its references, `local` if a local does, and else `borrowed`."""

    node: Node
    ty: Type
    hold: str = "local"
    calls_before: int = 0


class Program(Objects):
    """Functions and generic classes are compiled when they are first used."""

    def __init__(self, path: str) -> None:
        super().__init__()
        self.path, self.numbers, self.errors = path, itertools.count(), dict(ERRORS)
        self.globals = {"_top": Value({"Var": "global _top"}, INT, "borrowed")}
        self.variables.append({"name": "global _top", "ty": INT.node})
        self.prelude = ast.parse(Path(__file__).with_name("prelude.subset").read_text())
        self.in_prelude, self.started = set(ast.walk(self.prelude)), set[str]()
        tree = ast.parse(Path(path).read_bytes(), path)
        items = [it for it in self.prelude.body + tree.body if isinstance(it, (ast.ClassDef, ast.FunctionDef))]
        self.items = {item.name: item for item in items}
        for item in items:
            special = {getattr(it, "name", "") for it in item.body} & {"__bool__", "__len__", "__del__"}
            if item not in self.in_prelude and (special or self.items.get(item.name) is not item):
                raise Refusal(item, "a name is defined once, and a class has no __bool__, __len__ or __del__")
            if isinstance(item, ast.ClassDef) and item.bases:
                base = self.errors.get(ast.unparse(item.bases[0]))
                if not base or any(isinstance(it, ast.FunctionDef) for it in item.body):
                    raise Refusal(item, "only an exception without methods may have a base class")
                self.errors[self.items.pop(item.name).name] = type(item.name, (base,), {})
        body, statements = Body(self, NONE, {}, {}), [it for it in self.prelude.body + tree.body if it not in items]
        self.functions.append(function("<module>", {}, "Void", body.finish(statements)))
        for name in ("_allocate", "_free", "_literal", "_throw"):
            self.start(f"{name}()", body.function(tree, name), None)
        for ty in list(self.fields):
            if finalizer := self.method(ty, "__del__"):
                self.start(f"{ty}.__del__", finalizer, ty)
            self.manage(ty, bool(finalizer))
        start = [run(call("_literal()", self.text(it), {"Text": it}, literal(len(it)))) for it in self.texts]
        start += [store({"Var": "global _top"}, literal(self.first_free)), run(call("<module>")), {"Return": literal(0, I32)}]
        exported = {"convention": "SysV64", "linkage": "External", "link_name": "main"}
        self.functions.append(function("main", {}, I32, start) | exported)

    def type(self, written: ast.expr | None, known: dict[str, Type]) -> Type:
        match written:
            case None | ast.Constant(None):
                return NONE
            case ast.Constant(str(text)):
                return self.type(ast.parse(text, mode="eval").body, known)
            case ast.BinOp(inner, ast.BitOr(), ast.Constant(None)) if self.type(inner, known).is_object:
                return self.type(inner, known)
            case ast.Name(name) if name in known or name in PRIMITIVES:
                return known.get(name) or Type(name)
            case ast.Name(name) if isinstance(self.items.get(name), ast.ClassDef) and name not in PARAMETERS:
                return self.lay_out(Type(name))
            case ast.Subscript(ast.Name("list" | "dict" | "Block" as name), inner):
                args = inner.elts if isinstance(inner, ast.Tuple) else [inner]
                return self.lay_out(Type(name, tuple(self.type(arg, known) for arg in args)))
        raise Refusal(written, f"unsupported type {ast.unparse(written)}")

    def lay_out(self, ty: Type) -> Type:
        if ty.is_object and ty not in self.fields:
            self.fields[ty] = {}
            for it in self.items[ty.name].body:
                if isinstance(it, ast.AnnAssign):
                    if it.value:
                        raise Refusal(it, "a class has no variables of its own")
                    self.fields[ty][ast.unparse(it.target)] = self.type(it.annotation, arguments_of(ty))
        return ty

    def method(self, ty: Type, name: str) -> ast.FunctionDef | None:
        body = self.items[ty.name].body if ty.name in self.items else []
        return next((it for it in body if isinstance(it, ast.FunctionDef) and it.name == name), None)

    def signature(self, item: ast.FunctionDef, owner: Type | None) -> tuple[dict[str, Type], Type]:
        known, args = arguments_of(owner), item.args.args
        if item.args.defaults or item.args.vararg or item.args.kwarg or item.args.kwonlyargs or item.args.posonlyargs:
            raise Refusal(item, "only plain parameters are supported")
        if item.decorator_list or not all(arg.annotation for arg in args[bool(owner) :]):
            raise Refusal(item, "a function needs the types of its parameters, and has no decorators")
        types = [owner if owner and not index else self.type(arg.annotation, known) for index, arg in enumerate(args)]
        return {arg.arg: ty for arg, ty in zip(args, types)}, self.type(item.returns, known)

    def start(self, name: str, item: ast.FunctionDef, owner: Type | None) -> None:
        if name not in self.started:
            self.started.add(name)
            params, result = self.signature(item, owner)
            body = Body(self, result, {}, arguments_of(owner))
            body.locals = locals_of(item)
            for param, ty in params.items():
                given = Value({"Var": param}, ty)
                body.names[param] = body.copy(given, body.start) if param in body.locals else given
            self.functions.append(function(name, {key: ty.node for key, ty in params.items()}, result.node, body.finish(item.body)))


def locals_of(item: ast.FunctionDef) -> set[str]:
    stored = {it.id for it in ast.walk(item) if isinstance(it, ast.Name) and isinstance(it.ctx, ast.Store)}
    return stored - {name for it in ast.walk(item) if isinstance(it, ast.Global) for name in it.names}


def arguments_of(owner: Type | None) -> dict[str, Type]:
    return dict(zip(PARAMETERS.get(owner.name, []), owner.args)) if owner else {}


class Body:
    """One function. Its locals, and the objects that it holds for a moment, are released when it returns."""

    def __init__(self, program: Program, result: Type, names: dict[str, Value], types: dict[str, Type]) -> None:
        self.program, self.result, self.names, self.types = program, result, names, types
        self.locals, self.start, self.end, self.calls = set[str](), list[Node](), list[Node](), 0
        self.handler: str | None = None

    def finish(self, statements: list[ast.stmt]) -> list[Node]:
        body, has_result = self.statements(statements), self.result != NONE
        result = [node("VarDecl", name="the result", ty=self.result.node)] if has_result else []
        leave = {"Return": {"Var": "the result"} if has_result else None}
        return [*result, *self.start, *body, {"Label": "leave"}, *self.end, leave]

    def located(self, at: ast.stmt | ast.expr, key: str, inner: Node) -> Node:
        if at in self.program.in_prelude or not at.end_lineno or "Var" in inner or "Lit" in inner:
            return inner
        start = {"file": self.program.path, "line": at.lineno, "column": at.col_offset + 1}
        source = start | {"end_line": at.end_lineno, "end_column": (at.end_col_offset or 0) + 1}
        return node("Located", annotation={"id": next(self.program.numbers), "source": source}, **{key: inner})

    def variable(self, ty: Type, name: str = "", owns: bool = True) -> Value:
        name, owns = f"{name}.{next(self.program.numbers)}", owns and ty.is_object
        self.start.insert(0, node("VarDecl", name=name, ty=ty.node, init=NULL if owns else None))
        self.end += [run(call(f"{ty}.release", {"Var": name}))] if owns else []
        return Value({"Var": name}, ty)

    def owned(self, value: Value) -> Node:
        return call(f"{value.ty}.retain", value.node) if value.ty.is_object and value.hold != "owned" else value.node

    def put(self, place: Node, value: Value) -> list[Node]:
        if not value.ty.is_object:
            return [store(place, value.node)]
        new, old = (self.variable(value.ty, owns=False).node for _ in "12")
        return [store(new, self.owned(value)), store(old, place), store(place, new), run(call(f"{value.ty}.release", old))]

    def copy(self, value: Value, out: list[Node]) -> Value:
        variable = self.variable(value.ty)
        out += self.put(variable.node, value)
        return variable

    def settle(self, value: Value, out: list[Node], may_be_freed: bool = False) -> Value:
        """Evaluates a value now. It can then be used any number of times."""
        if value.hold == "local" and next(iter(value.node)) in ("Var", "Lit") or value.ty == NONE:
            return value
        if value.hold == "owned" or value.hold == "borrowed" and (may_be_freed or self.calls != value.calls_before):
            return self.copy(value, out)
        variable = self.variable(value.ty, owns=False)
        out.append(store(variable.node, value.node))
        return variable

    def borrowed(self, inner: Node, ty: Type) -> Value:
        return Value(inner, ty, "borrowed", self.calls)

    def fit(self, at: ast.AST, value: Value, ty: Type) -> Value:
        if value.ty == NONE and value.node is None and ty.is_object and ty.name not in ("str", *PARAMETERS):
            return Value(NULL, ty)
        if value.ty != ty:
            raise Refusal(at, f"expected {ty}, found {value.ty}")
        return value

    def throw(self, name: str, message: Value, reason: str) -> list[Node]:
        number = list(self.program.errors).index(name) + 1
        return [run(call("_throw()", literal(number), self.owned(message))), self.unwind(reason)]

    def unwind(self, reason: str) -> Node:
        return {"Goto": self.handler} if self.handler else {"Trap": reason}

    def invoke(self, at: ast.AST, item: ast.FunctionDef, owner: Type | None, args: list[Value | ast.expr]) -> Value:
        params, result = self.program.signature(item, owner)
        if len(args) != len(params):
            raise Refusal(at, f"{item.name} takes {len(params) - bool(owner)} arguments")
        given = [it if isinstance(it, Value) else self.value(it, ty) for it, ty in zip(args, params.values())]
        out: list[Node] = []
        is_foreign = item not in self.program.in_prelude
        given = [self.settle(self.fit(at, it, ty), out, is_foreign) for it, ty in zip(given, params.values())]
        raises = any(isinstance(it, ast.Raise) for it in ast.walk(item)) and item.name != "_allocate"
        if not is_foreign and (raises or item.lineno == item.end_lineno):
            outer = self.names, self.types, self.locals
            self.names, self.types, self.locals = dict(zip(params, given)), arguments_of(owner), locals_of(item)
            last = item.body[-1].value if isinstance(item.body[-1], ast.Return) else None
            out += self.statements(item.body[:-1] if last else item.body)
            value = self.value(last, result) if last else Value(None, NONE)
            self.names, self.types, self.locals = outer
            return Value(block(out, value.node), result, "owned" if value.hold == "owned" else "borrowed", self.calls)
        name = f"{owner}.{item.name}" if owner else f"{item.name}()"
        self.program.start(name, item, owner)
        self.calls += is_foreign
        made = call(name, *(it.node for it in given))
        if self.handler and is_foreign:
            caught = self.invoke(at, self.function(at, "_caught"), None, [Value("TrapReason", TEXT)])
            made = node("Try", call=made, otherwise=block([run(caught.node), self.unwind("")]))
        return Value(block(out, made), result, "owned" if result.is_object else "local")

    def function(self, at: ast.AST, name: str) -> ast.FunctionDef:
        if not isinstance(item := self.program.items.get(name), ast.FunctionDef):
            raise Refusal(at, f"unknown function {name}")
        return item

    def send(self, at: ast.AST, receiver: Value, name: str, *args: Value | ast.expr) -> Value:
        if not (item := self.program.method(receiver.ty, name)):
            raise Refusal(at, f"{receiver.ty} has no {name}")
        return self.invoke(at, item, receiver.ty, [receiver, *args])

    def construct(self, at: ast.AST, ty: Type, args: list[ast.expr], fills: list[list[ast.expr]]) -> Value:
        new = self.variable(ty, owns=False)
        out = [store(new.node, call(f"{ty}.new", literal(0)))]
        if args or self.program.method(ty, "__init__"):
            out.append(run(self.send(at, new, "__init__", *args).node))
        out += [run(self.send(at, new, "append" if ty.name == "list" else "__setitem__", *fill).node) for fill in fills]
        return Value(block(out, new.node), ty, "owned")

    def primitive(self, name: str, args: list[ast.expr]) -> Value:
        """What the prelude is written with: the C library, casts, counts of references, and intrinsics."""
        if name in ("_cast", "_new", "_size"):
            ty = self.program.type(args[0], self.types)
            if name == "_size":
                return Value(cast({"SizeOf": ty.node}, INT.node), INT)
            given = self.value(args[1]).node
            return Value(call(f"{ty}.new", given), ty, "owned") if name == "_new" else self.borrowed(cast(given, ty.node), ty)
        values = [Value({"Text": it.value}, TEXT) if isinstance(it, ast.Constant) and isinstance(it.value, str) else self.value(it) for it in args]
        first = values[0]
        if name in LIBRARY:
            params, result = LIBRARY[name]
            made = call(name, *(cast(it.node, ty) if ty else it.node for it, ty in itertools.zip_longest(values, params)))
            return Value(made, FLOAT) if result == FLOAT.node else Value(cast(made, INT.node), INT)
        if name in ("_retain", "_adopt"):
            return Value(self.owned(first), first.ty) if name == "_retain" else replace(first, hold="owned")
        if name == "_release":
            return Value(call(f"{first.ty}.release", first.node) if first.ty.is_object else block([]), NONE)
        made = intrinsic(name[1:], *(it.node for it in values))
        return Value(made, BOOL if name.endswith("overflows") else TEXT if name == "_alloca" else first.ty)

    def call(self, at: ast.Call) -> Value:
        match at:
            case ast.Call(keywords=[_, *_]):
                raise Refusal(at, "keyword arguments are not supported")
            case ast.Call(ast.Name(name), args) if name in self.program.items and not hasattr(builtins, name):
                if isinstance(item := self.program.items[name], ast.FunctionDef):
                    return self.invoke(at, item, None, [*args])
                return self.construct(at, self.program.type(at.func, {}), args, [])
            case ast.Call(ast.Name(name), args) if at in self.program.in_prelude and not hasattr(builtins, name):
                return self.primitive(name, args)
            case ast.Call(ast.Name("print"), args):
                parts = [part for arg in args for part in (self.constant(at, " "), self.send(at, self.value(arg), "__str__"))]
                return self.send(at, self.join(at, parts[1:]), "_print")
            case ast.Call(ast.Name("ord"), [ast.Subscript(text, ast.Name() as index)]) if self.value(text).ty == STR:
                return self.send(at, self.value(text), "_ord", index)
            case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("math"), name), [first, *rest]):
                if name in self.program.items and self.program.items[name] not in self.program.in_prelude:
                    return self.invoke(at, self.function(at, name), None, [first, *rest])
                return self.send(at, self.value(first), f"__{name}__", *rest)
            case ast.Call(ast.Attribute(receiver, name), args):
                out: list[Node] = []
                made = self.send(at, self.present(at.func, name, self.value(receiver), out), name, *args)
                return replace(made, node=block(out, made.node))
        raise Refusal(at, f"cannot call {ast.unparse(at.func)}")

    def constant(self, at: ast.AST, value: object) -> Value:
        if isinstance(value, str) and value.isascii() and "\0" not in value:
            return Value(self.program.text(value), self.program.lay_out(STR))
        if isinstance(value, (bool, float)) or isinstance(value, int) and -(2**63) <= value < 2**63:
            return Value(literal(value), Type(type(value).__name__))
        if value is not None:
            raise Refusal(at, "only ASCII strings, floats and integers of 64 bits are supported")
        return Value(None, NONE)

    def join(self, at: ast.AST, parts: list[Value]) -> Value:
        return self.send(at, self.join(at, parts[:-1]), "__Add__", parts[-1]) if parts[1:] else [*parts, self.constant(at, "")][0]

    def operate(self, at: ast.AST, left: Value, op: ast.AST, right: Value) -> Value:
        """The prelude gives an operator its meaning in Python, where the machine's differs."""
        if isinstance(op, (ast.Is, ast.IsNot)) and left.ty.is_object:
            out: list[Node] = []
            same = binary(self.settle(left, out).node, "Eq", self.settle(self.fit(at, right, left.ty), out).node)
            return Value(block(out, same if isinstance(op, ast.Is) else {"Not": same}), BOOL)
        if isinstance(op, (ast.In, ast.NotIn)):
            out = []
            found = self.send(at, right, "__contains__", self.settle(left, out)).node
            return Value(block(out, found if isinstance(op, ast.In) else {"Not": found}), BOOL)
        if {left.ty, right.ty} == {INT, FLOAT} or isinstance(op, ast.Div) and left.ty == right.ty == INT:
            left, right = (Value(cast(it.node, FLOAT.node), FLOAT) for it in (left, right))
        name = f"__{type(op).__name__}__"
        if self.program.method(left.ty, name) and (left.ty.is_object or at not in self.program.in_prelude):
            return self.send(at, left, name, right)
        if left.ty == STR and isinstance(op, ast.cmpop):
            left, right = self.send(at, left, "_compare", right), self.constant(at, 0)
        is_exact = left.ty == INT or isinstance(op, (ast.cmpop, ast.Add, ast.Sub, ast.Mult)) and left.ty in (FLOAT, BYTE)
        is_exact = is_exact or left.ty == BOOL and isinstance(op, (ast.Eq, ast.NotEq)) or at in self.program.in_prelude
        if type(op) not in OPERATORS or not is_exact:
            raise Refusal(at, f"{left.ty} has no operator {type(op).__name__}")
        made = binary(left.node, OPERATORS[type(op)], self.fit(at, right, left.ty).node)
        return Value(made, BOOL if isinstance(op, ast.cmpop) else left.ty)

    def truth(self, at: ast.expr) -> Node:
        if isinstance(at, ast.BoolOp):
            rest = ast.BoolOp(at.op, at.values[1:]) if at.values[2:] else at.values[1]
            return binary(self.truth(at.values[0]), f"Logical{type(at.op).__name__}", self.truth(rest))
        value = self.value(at)
        if value.ty.is_object and value.ty.name not in ("str", *PARAMETERS):
            return self.operate(at, value, ast.IsNot(), Value(None, NONE)).node
        return value.node if value.ty == BOOL else self.send(at, value, "__bool__").node

    def member(self, at: ast.Attribute, out: list[Node], new: Type | None = None) -> Value:
        base = self.settle(self.value(at.value), out)
        fields = self.program.fields.get(base.ty, {})
        if at.attr not in fields and (init := self.program.method(base.ty, "__init__")):
            self.program.start(f"{base.ty}.__init__", init, base.ty)
        if at.attr not in fields and not (new and new != NONE and base.ty.is_object):
            raise Refusal(at, f"{base.ty} has no attribute {at.attr} of a known type")
        place = field(self.present(at, at.attr, base, out).node, base.ty, at.attr)
        return self.borrowed(place, fields.setdefault(at.attr, new or NONE))

    def present(self, at: ast.AST, name: str, base: Value, out: list[Node]) -> Value:
        if at not in self.program.in_prelude and base.ty.is_object and base.ty.name not in ("str", *PARAMETERS):
            base, reason = self.settle(base, out, True), f"'NoneType' object has no attribute '{name}'"
            out.append(branch(binary(base.node, "Eq", NULL), self.throw("AttributeError", self.constant(at, reason), f"AttributeError: {reason}")))
        return base

    def element(self, at: ast.AST, base: Value, index: Value) -> Value:
        if base.ty == TEXT:
            return Value({"Deref": node("PointerOffset", base=base.node, index=index.node)}, BYTE)
        if base.ty.name == "Block":
            return self.borrowed(item_of(base.node, base.ty.args[0], index.node), base.ty.args[0])
        return self.send(at, base, "__getitem__", index)

    def value(self, at: ast.expr, wanted: Type | None = None) -> Value:
        value = self.bare_value(at, wanted)
        value = self.fit(at, value, wanted) if wanted else value
        return replace(value, node=value.node and self.located(at, "expression", value.node))

    def bare_value(self, at: ast.expr, wanted: Type | None) -> Value:
        out: list[Node] = []
        match at:
            case ast.Constant(constant):
                return self.constant(at, constant)
            case ast.Name(name) if found := self.lookup(name):
                return replace(found, calls_before=self.calls)
            case ast.Call():
                return self.call(at)
            case ast.Attribute():
                member = self.member(at, out)
                return replace(member, node=block(out, member.node))
            case ast.Subscript(base, ast.Slice(low, high, None)):
                bounds = [it or self.constant(at, usual) for it, usual in ((low, 0), (high, 2**62))]
                return self.send(at, self.value(base), "_slice", *bounds)
            case ast.Subscript(base, index):
                return self.element(at, self.value(base), self.value(index))
            case ast.BinOp(left, op, right):
                return self.operate(at, self.value(left, wanted if isinstance(left, ast.List) else None), op, self.value(right))
            case ast.Compare(left, [op], [right]):
                return self.operate(at, self.value(left), op, self.value(right))
            case ast.Compare(left, [op, other], [middle, right]):
                first_value, shared = (self.settle(self.value(it), out, True) for it in (left, middle))
                tests = self.operate(at, first_value, op, shared), self.operate(at, shared, other, self.value(right))
                return Value(block(out, binary(tests[0].node, "LogicalAnd", tests[1].node)), BOOL)
            case ast.UnaryOp(ast.Not(), operand):
                return Value({"Not": self.truth(operand)}, BOOL)
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
                return self.constant(at, -number)
            case ast.UnaryOp(op, operand):
                return self.send(at, self.value(operand), f"__{type(op).__name__}__")
            case ast.BoolOp(op, [first, *rest]):
                others = ast.copy_location(ast.BoolOp(op, rest), at) if rest[1:] else rest[0]
                return Value(binary(self.value(first, BOOL).node, f"Logical{type(op).__name__}", self.value(others, BOOL).node), BOOL)
            case ast.IfExp(test, then, otherwise):
                cond, chosen = self.truth(test), self.value(then, wanted)
                sides = {"then": self.owned(chosen), "else": self.owned(self.value(otherwise, chosen.ty))}
                return Value(node("Conditional", cond=cond, **sides), chosen.ty, "owned")
            case ast.List(items) if wanted or items:
                ty = wanted or self.program.lay_out(Type("list", (self.value(items[0]).ty,)))
                return self.construct(at, ty, [], [[item] for item in items])
            case ast.Dict(keys, values) if wanted:
                return self.construct(at, wanted, [], [[key or value, value] for key, value in zip(keys, values)])
            case ast.JoinedStr(parts):
                return self.join(at, [self.value(part) for part in parts])
            case ast.FormattedValue(inner, -1, None):
                return self.send(at, self.value(inner), "__str__")
            case ast.FormattedValue(inner, -1, ast.JoinedStr([ast.Constant(str(form))])) if form[0] + form[-1] == ".f":
                return self.send(at, self.value(inner), "_fixed", self.constant(at, int(form[1:-1])))
        raise Refusal(at, f"{ast.unparse(at)} is unknown, unsupported, or needs an annotation")

    def lookup(self, name: str) -> Value | None:
        return self.names.get(name) or (None if name in self.locals else self.program.globals.get(name))

    def assign(self, target: ast.expr, value: Value, declared: Type | None = None) -> list[Node]:
        out: list[Node] = []
        ty = declared or value.ty
        match target:
            case ast.Name(name):
                if not self.lookup(name) and ty == NONE:
                    raise Refusal(target, f"{name} needs an annotation")
                if not self.lookup(name) and name not in self.locals:
                    self.program.variables.append({"name": f"global {name}", "ty": ty.node})
                    self.program.globals[name] = self.borrowed({"Var": f"global {name}"}, ty)
                elif not self.lookup(name):
                    self.names[name] = self.variable(ty, name)
                place = self.lookup(name) or value
            case ast.Attribute():
                if value.ty != NONE:
                    kept = self.variable(value.ty, owns=False)
                    out.append(store(kept.node, self.owned(value)))
                    value = replace(kept, hold="owned")
                place = self.member(target, out, ty)
            case ast.Subscript(base, index):
                value, container = self.settle(value, out, any(isinstance(it, ast.Call) for it in ast.walk(target))), self.value(base)
                if container.ty.name == "Block":
                    return [*out, store(self.element(target, container, self.value(index)).node, value.node)]
                return [*out, run(self.send(target, container, "__setitem__", index, value).node)]
            case _:
                raise Refusal(target, "cannot assign to this")
        return out + self.put(place.node, self.fit(target, value, place.ty))

    def value_for(self, target: ast.expr, source: ast.expr) -> Value:
        """An empty container, or `None`, takes its type from its target."""
        return self.value(source, self.value(target).ty if ast.unparse(source) in ("[]", "{}", "None") else None)

    def named(self, at: ast.expr, out: list[Node], may_be_freed: bool = False) -> ast.expr:
        """A name for the value that an expression has now."""
        name = f"<{next(self.program.numbers)}>"
        self.names[name] = self.settle(self.value(at), out, may_be_freed)
        return ast.copy_location(ast.Name(name), at)

    def statements(self, statements: list[ast.stmt]) -> list[Node]:
        made = ((at, self.statement(at)) for at in statements)
        return [self.located(at, "statement", inner) if "Label" not in inner else inner for at, some in made for inner in some]

    def statement(self, at: ast.stmt) -> list[Node]:
        out: list[Node] = []
        match at:
            case ast.Pass() | ast.Global() | ast.Expr(ast.Constant()) | ast.Import([ast.alias("math", None)]) | ast.ImportFrom("__future__"):
                return []
            case ast.Break() | ast.Continue():
                return [{type(at).__name__: None}]
            case ast.Expr(inner):
                value = self.value(inner)
                return [run(call(f"{value.ty}.release", value.node) if value.hold == "owned" and value.ty.is_object else value.node)]
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(sources)) if len(targets) == len(sources):
                values = [self.copy(self.value_for(target, source), out) for target, source in zip(targets, sources)]
                return out + [it for target, value in zip(targets, values) for it in self.assign(target, value)]
            case ast.Assign([target], source):
                return self.assign(target, self.value_for(target, source))
            case ast.AnnAssign(target, annotation, ast.expr() as source):
                ty = self.program.type(annotation, self.types)
                return self.assign(target, self.value(source, ty), ty)
            case ast.AugAssign(target, op, source):
                place = copy(target)
                if not isinstance(place, ast.Name):
                    place.value = self.named(place.value, out, any(isinstance(it, ast.Call) for it in ast.walk(source)))
                if isinstance(place, ast.Subscript):
                    place.slice = self.named(place.slice, out)
                if (old := self.value(place)).ty.name == "list":
                    raise Refusal(at, "a list grows by append")
                self.program.in_prelude |= {place} if at in self.program.in_prelude else set()
                return out + self.assign(place, self.operate(at, old, op, self.value(source)))
            case ast.If(test, then, otherwise):
                return [branch(self.truth(test), self.statements(then), self.statements(otherwise))]
            case ast.While(test, body, []):
                return [node("While", cond=self.truth(test), body=self.statements(body))]
            case ast.For(orelse=[]):
                return self.loop(at)
            case ast.Return(source):
                if source and (given := self.value(source, self.result)).node:
                    out.append(store({"Var": "the result"}, self.owned(given)) if self.result != NONE else run(given.node))
                return [*out, {"Goto": "leave"}]
            case ast.Raise(ast.Call(ast.Name(name), [] | [_] as args), None) if name in self.program.errors:
                message = self.send(at, self.value(args[0]), "__repr__" if name == "KeyError" else "__str__") if args else self.constant(at, "")
                return self.throw(name, message, name + "".join(f": {it.value!s}" for it in args if isinstance(it, ast.Constant)))
            case ast.Try(orelse=[], finalbody=[]):
                return self.attempt(at)
        raise Refusal(at, f"this {type(at).__name__} statement is not supported")

    def loop(self, at: ast.For) -> list[Node]:
        out: list[Node] = []
        match at.iter:
            case ast.Call(ast.Name("range"), [_] | [_, _] | [_, _, ast.Constant(int()) | ast.UnaryOp(_, ast.Constant(int()))] as args):
                step = ast.literal_eval(args[2]) if args[2:] else 1
                index = self.copy(self.value(args[0], INT) if args[1:] else self.constant(at, 0), out)
                stop, item = self.copy(self.value(args[len(args) > 1], INT), out), index
            case source:
                step, items, index = 1, self.copy(self.value(source), out), self.copy(self.constant(at, 0), out)
                stop, item = self.send(at, items, "__len__"), self.send(at, items, "_at", index)
        if not step:
            raise Refusal(at, "a range has no step of 0")
        moved = binary(index.node, "Add", literal(step)) if abs(step) == 1 else self.send(at, index, "__Add__", self.constant(at, step)).node
        turn = [*self.assign(at.target, item), store(index.node, moved)]
        cond = binary(index.node, "Lt" if step > 0 else "Gt", stop.node)
        return [*out, node("While", cond=cond, body=turn + self.statements(at.body))]

    def attempt(self, at: ast.Try) -> list[Node]:
        """A `raise` in the body jumps to the handlers. One in a callee is a trap, which `Try` catches."""
        outer, handlers, after = self.handler, f"except {at.lineno}", f"after {at.lineno}"
        self.handler = handlers
        out = [*self.statements(at.body), {"Goto": after}, {"Label": handlers}]
        self.handler, cases, errors = outer, [], list(enumerate(self.program.errors.values(), 1))
        for handler in at.handlers:
            names = [ast.unparse(it) for it in getattr(handler.type, "elts", [handler.type or ast.Name("BaseException")])]
            if not all(name in self.program.errors for name in names):
                raise Refusal(handler, "unknown exception")
            taken = [it for it in errors if issubclass(it[1], tuple(self.program.errors[name] for name in names))]
            errors = [it for it in errors if it not in taken]
            body, self.locals = [store(THROWN, literal(0))], self.locals | {handler.name or ""}
            body += self.assign(ast.Name(handler.name), self.borrowed(MESSAGE, self.program.lay_out(STR))) if handler.name else []
            cases.append({"values": [str(number) for number, _ in taken], "body": body + self.statements(handler.body)})
        return [*out, node("Switch", value=THROWN, cases=cases, default=[self.unwind("no handler takes the exception")]), {"Label": after}]


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.setrecursionlimit(20_000)
    try:
        print(json.dumps(Program(sys.argv[1]).document(), separators=(",", ":")))
    except Refusal as refusal:
        sys.exit(f"{sys.argv[1]}:{refusal}")
    except (OSError, SyntaxError) as error:
        sys.exit(str(error))
