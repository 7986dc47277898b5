from __future__ import annotations


class Link:
    name: str
    next: Link | None

    def __init__(self, name: str, next: Link | None) -> None:
        self.name = name
        self.next = next

    def rename(self) -> str:
        self.name = "was " + self.name
        return "!"


def cut(link: Link | None) -> str:
    global head
    head = None
    filler = [Link("x" + "y", None), Link("z" + "w", None)]
    return link.name + filler[1].name if link else "none"


head: Link | None = None
for letter in "abc":
    head = Link(letter + letter, head)
print(head.name + head.rename(), head.name, head.next.next.next is None, cut(head.next), cut(head))

stack = [1, 2, 3]
stack[len(stack) - 1] = stack.pop()
stack[0] += stack.pop()
rows: list[list[str]] = [["a"], []]
rows[1].append(rows[0][-1] + "b")
rows[0] = rows[1]
rows[1][0] += "c"
print(stack[0], len(stack), rows[0][0], "abc" in rows[0], 4 not in stack)

text = " the  quick brown fox, the lazy dog "
counts: dict[str, int] = {"dog": 10}
for word in text.split():
    counts[word] = counts.get(word, 0) + 1
for word in counts:
    print(word, counts[word], word < "lazy", word[1:], word[:-1], word[-1], word[5:2] == "")
squares: dict[int, str] = {}
for n in range(1000):
    squares[n * n] = "-".join([str(n), chr(97 + n % 26)])
print(len(squares), squares[729], 730 in squares)

# Without freeing, this would take more than the heap has.
total = 0
for n in range(3000):
    total += len(Link(text, None).name) + len([n] * (50_000 if n % 100 == 0 else 5))
print(total)
