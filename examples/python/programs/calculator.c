// calculator.py, as a C programmer would write it.
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum kind { NUMBER, VARIABLE, ADD, SUB, MUL, DIV, REM, LESS, SET, DO, WHILE, IF };
static const char *const operators[] = {"+", "-", "*", "/", "%", "<", "set", "do", "while", "if"};

#define COLLATZ "do set b 0 do set i 1 do while < i l do set n i do set s 0 do while < 1 n " \
    "do set s + s 1 if % n 2 set n + * 3 n 1 set n / n 2 do if < b s set b s 0 set i + i 1 b"

struct node { enum kind kind; long value; struct node *operands[3]; };

static jmp_buf failure;

static _Noreturn void fail(const char *message) { puts(message), longjmp(failure, 1); }

static struct node *parse(char **source) {
    char *word = strsep(source, " ");
    if (!word) fail("the program ends early");
    struct node *node = calloc(1, sizeof *node);
    for (enum kind kind = ADD; kind <= IF; kind++) {
        if (strcmp(operators[kind - ADD], word)) continue;
        node->kind = kind;
        for (int index = 0; index < (kind == IF ? 3 : 2); index++) node->operands[index] = parse(source);
        return node;
    }
    node->kind = *word >= 'a' ? VARIABLE : NUMBER;
    node->value = *word >= 'a' ? *word - 'a' : atol(word);
    return node;
}

static long evaluate(struct node *node, long *variables) {
    struct node **operands = node->operands;
    if (node->kind == NUMBER) return node->value;
    if (node->kind == VARIABLE) return variables[node->value];
    if (node->kind == SET) return variables[operands[0]->value] = evaluate(operands[1], variables), 0;
    if (node->kind == WHILE) {
        while (evaluate(operands[0], variables)) evaluate(operands[1], variables);
        return 0;
    }
    long left = evaluate(operands[0], variables);
    if (node->kind == IF) return evaluate(operands[left ? 1 : 2], variables);
    long right = evaluate(operands[1], variables);
    if ((node->kind == DIV || node->kind == REM) && !right) fail("division by zero");
    switch (node->kind) {
    case ADD: return left + right;
    case SUB: return left - right;
    case MUL: return left * right;
    case DIV: return left / right;
    case REM: return left % right;
    case LESS: return left < right;
    default: return right;
    }
}

static void run(const char *text) {
    char *source = strdup(text);
    long variables[26] = {0};
    if (!setjmp(failure)) printf("%ld\n", evaluate(parse(&source), variables));
}

int main(void) {
    run("/ 1 - 2 2");
    run("+ 1");
    run("do set l 30000 " COLLATZ);
}
