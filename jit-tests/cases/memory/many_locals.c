// Without optimisation, each of so many locals starts when a call first uses it, and then lasts like any other.
#define EIGHT(each, n) each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7)
#define ALL(each) EIGHT(each, 1) EIGHT(each, 2) EIGHT(each, 3) EIGHT(each, 4) EIGHT(each, 5)
#define DECLARE(n) int cell##n[2];
#define STEP(n) case n: if (turn < 2) cell##n[0] = n; kept = cell##n; sum += cell##n[0]++; break;

// run: steps 10 57 4 => i32 195
// run: steps 33 33 3 => i32 135
// run: steps 0 0 1 => trap: null pointer access
// run: steps 10 11 -3 => trap: uninitialized byte at allocation offset 4
int steps(int even, int odd, int turns) {
    ALL(DECLARE)
    int sum = 0, *kept = 0;
    for (int turn = 0; turn < (turns < 0 ? -turns : turns); turn++)
        switch (turn % 2 ? odd : even) { ALL(STEP) }
    return sum + kept[turns < 0];
}
