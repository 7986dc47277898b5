// n = 60
// Dijkstra's algorithm on global arrays, with a binary heap of structs.
enum { NODES = 20000, DEGREE = 6 };
struct edge { int to, length; } edges[NODES][DEGREE];
struct entry { long distance; int node; } heap[NODES * DEGREE];
long best[NODES];
int waiting;

static void push(struct entry entry) {
    int at = waiting++;
    for (; at > 0 && heap[(at - 1) / 2].distance > entry.distance; at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
    heap[at] = entry;
}

static struct entry pop(void) {
    struct entry top = heap[0], last = heap[--waiting];
    int at = 0;
    for (int child; (child = 2 * at + 1) < waiting; at = child) {
        if (child + 1 < waiting && heap[child + 1].distance < heap[child].distance) child++;
        if (heap[child].distance >= last.distance) break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return top;
}

long run(long n) {
    unsigned state = 9;
    for (int node = 0; node < NODES; node++)
        for (int k = 0; k < DEGREE; k++) {
            state = state * 1664525u + 1013904223u;
            edges[node][k] = (struct edge){(state >> 8) % NODES, 1 + (state >> 26)};
        }
    long total = 0;
    for (int source = 0; source < n; source++) {
        for (int node = 0; node < NODES; node++) best[node] = 1 << 30;
        push((struct entry){best[source] = 0, source});
        while (waiting) {
            struct entry near = pop();
            if (near.distance > best[near.node]) continue;
            total += near.distance;
            for (int k = 0; k < DEGREE; k++) {
                struct edge *edge = &edges[near.node][k];
                if (near.distance + edge->length < best[edge->to])
                    push((struct entry){best[edge->to] = near.distance + edge->length, edge->to});
            }
        }
    }
    return total;
}
