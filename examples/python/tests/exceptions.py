class Empty(LookupError):
    pass


class Box:
    def __init__(self, inner: "Box | None") -> None:
        self.inner = inner


class Lamp:
    def shine(self) -> None:
        print("on")


def switch(lamp: Lamp | None) -> None:
    return lamp.shine()


switch(Lamp())
try:
    switch(None)
except AttributeError as error:
    print(error, chr(0) < chr(0) + "a")


def fail(kind: int) -> int:
    if kind == 0:
        return 1 // kind
    if kind == 1:
        return [1][kind]
    if kind == 2:
        raise Empty(f"kind {kind}")
    if kind == 3:
        return int("1x")
    if kind == 4:
        return 1 if Box(None).inner.inner else 0
    if kind == 5:
        return fail(kind) + 1
    return kind


def guarded(kind: int) -> int:
    try:
        return fail(kind)
    except LookupError as error:
        print("lookup:", error)
    return -1


for kind in range(7):
    try:
        print(guarded(kind))
    except (ZeroDivisionError, ValueError, AttributeError) as error:
        print(error)
    except RecursionError:
        print("too deep")

ages: dict[str, int] = {}
try:
    try:
        print(ages["ann"])
    except IndexError:
        print("not this one")
except Exception as error:
    print(error)
print(fail(6),
      fail(1))
