"""The orbits of the outer planets, in years, astronomical units and solar masses."""

import math

SUN = 4 * 3.141592653589793 * 3.141592653589793


class Body:
    def __init__(self, mass: float, distance: float, tilt: float) -> None:
        self.mass = mass * SUN
        self.x, self.y, self.z = distance, 0.0, tilt
        self.vx, self.vz = 0.0, 0.0
        self.vy = math.sqrt(SUN / distance) if distance > 0.0 else 0.0


def energy(bodies: list[Body]) -> float:
    total = 0.0
    for i in range(len(bodies)):
        a = bodies[i]
        total += 0.5 * a.mass * (a.vx * a.vx + a.vy * a.vy + a.vz * a.vz)
        for j in range(i + 1, len(bodies)):
            b = bodies[j]
            dx, dy, dz = a.x - b.x, a.y - b.y, a.z - b.z
            total -= a.mass * b.mass / math.sqrt(dx * dx + dy * dy + dz * dz)
    return total


def advance(bodies: list[Body], dt: float) -> None:
    for i in range(len(bodies)):
        a = bodies[i]
        for j in range(i + 1, len(bodies)):
            b = bodies[j]
            dx, dy, dz = a.x - b.x, a.y - b.y, a.z - b.z
            squared = dx * dx + dy * dy + dz * dz
            pull = dt / (squared * math.sqrt(squared))
            a.vx -= dx * b.mass * pull
            a.vy -= dy * b.mass * pull
            a.vz -= dz * b.mass * pull
            b.vx += dx * a.mass * pull
            b.vy += dy * a.mass * pull
            b.vz += dz * a.mass * pull
    for a in bodies:
        a.x += dt * a.vx
        a.y += dt * a.vy
        a.z += dt * a.vz


def main(steps: int) -> None:
    bodies = [Body(1.0, 0.0, 0.0), Body(9.5e-4, 5.2, 0.1), Body(2.9e-4, 9.6, -0.4)]
    bodies.append(Body(4.4e-5, 19.2, 0.2))
    bodies.append(Body(5.2e-5, 30.1, 0.9))
    print(f"{energy(bodies):.9f}")
    for _ in range(steps):
        advance(bodies, 0.01)
    print(f"{energy(bodies):.9f}")


main(1_000_000)
