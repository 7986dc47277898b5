"""An interpreter of a small language in prefix notation, whose variables are single letters."""

from __future__ import annotations

NUMBER = 0
VARIABLE = 1
OPERATORS = ["+", "-", "*", "/", "%", "<", "set", "do", "while", "if"]

# The longest run of Collatz's steps, for the numbers below l.
COLLATZ = """
    do set b 0 do set i 1 do while < i l
        do set n i do set s 0 do while < 1 n
            do set s + s 1 if % n 2 set n + * 3 n 1 set n / n 2
        do if < b s set b s 0 set i + i 1
    b"""


class Node:
    def __init__(self, kind: int, value: int) -> None:
        self.kind = kind
        self.value = value
        self.operands: list[Node] = []


class Parser:
    def __init__(self, source: str) -> None:
        self.words = source.split()
        self.position = 0

    def parse(self) -> Node:
        word = self.words[self.position]
        self.position += 1
        for index in range(len(OPERATORS)):
            if OPERATORS[index] == word:
                node = Node(index + 2, 0)
                for _ in range(3 if word == "if" else 2):
                    node.operands.append(self.parse())
                return node
        if "a" <= word[0] <= "z":
            return Node(VARIABLE, ord(word[0]) - 97)
        return Node(NUMBER, int(word))


def evaluate(node: Node, variables: list[int]) -> int:
    kind = node.kind
    if kind == NUMBER:
        return node.value
    if kind == VARIABLE:
        return variables[node.value]
    operands = node.operands
    if kind == 8:
        variables[operands[0].value] = evaluate(operands[1], variables)
        return 0
    if kind == 10:
        while evaluate(operands[0], variables):
            evaluate(operands[1], variables)
        return 0
    left = evaluate(operands[0], variables)
    if kind == 11:
        return evaluate(operands[1 if left else 2], variables)
    right = evaluate(operands[1], variables)
    if kind == 2:
        return left + right
    if kind == 3:
        return left - right
    if kind == 4:
        return left * right
    if kind == 5:
        return left // right
    if kind == 6:
        return left % right
    return int(left < right) if kind == 7 else right


def run(source: str) -> None:
    try:
        print(evaluate(Parser(source).parse(), [0] * 26))
    except ZeroDivisionError:
        print("division by zero")
    except IndexError:
        print("the program ends early")


run("/ 1 - 2 2")
run("+ 1")
run("do set l 30000 " + COLLATZ)
