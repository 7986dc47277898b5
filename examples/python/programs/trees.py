"""Builds, counts and drops many binary trees, while a large one stays."""

from __future__ import annotations


class Tree:
    def __init__(self, left: Tree | None, right: Tree | None) -> None:
        self.left = left
        self.right = right


def build(depth: int) -> Tree:
    if depth == 0:
        return Tree(None, None)
    return Tree(build(depth - 1), build(depth - 1))


def count(tree: Tree | None) -> int:
    if tree is None:
        return 0
    return 1 + count(tree.left) + count(tree.right)


def main(deepest: int) -> None:
    lasting = build(deepest)
    for depth in range(4, deepest + 1, 4):
        nodes = 0
        for _ in range(1 << (deepest - depth + 4)):
            nodes += count(build(depth))
        print("depth", depth, "nodes", nodes)
    print("lasting", count(lasting))


main(16)
