import math


def show(a: int, b: int) -> None:
    print(a + b, a - b, a * b, a // b, a % b, a / b, a & b, a | b, a ^ b, a < b, -a, abs(a), min(a, b), max(a, b))


for a in [7, -7, 0, 1 << 40]:
    for b in [2, -2, 7, -1]:
        show(a, b)
for x in [0.1, 1.0, -2.5, 1e15, 1e16, 123456.789, 0.0001, 0.00001234, 1 / 3, 0.0, -0.0, 1e100, 5e-324]:
    print(x, -x, f"{x:.3f}", x * 2, math.sqrt(abs(x)), x > 1, 0 < x <= 1)
print(int(-2.7), float(3), int("-120"), int("+7"), -9 >> 1, 1 >> 70, True, not 3, 1 if 0.0 else 2)
a, b = 1, 2
a, b = b, a + b
for step in range(10, 0, -3):
    if step == 7:
        continue
    a += step
    if a > 15 and b:
        break
print(a, b, step)
