// A small Lisp with closures, proper tail calls and a mark-and-sweep collector.
//
//     whale jit examples/lisp.c
//     whale jit examples/lisp.c -- '(define (square x) (* x x)) (square 12)'
#include <ctype.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct object *value;

enum kind { NUMBER, SYMBOL, PAIR, PRIMITIVE, CLOSURE };

// The empty list, which is also false, is the null pointer.
struct object {
    enum kind kind : 8;
    bool marked : 1;
    value older;
    union {
        long number;
        struct { char *name; value global; bool bound; };
        struct { value first, rest; };
        value (*primitive)(value arguments);
        struct { value parameters, body, environment; };
    };
};

static _Noreturn void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("error: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

// Memory. The collector runs only between top-level forms, when the symbols are the only roots.

static value newest, symbols;
static long allocated, collected;

static value allocate(struct object contents) {
    value object = malloc(sizeof *object);
    if (!object) fail("out of memory");
    *object = contents;
    object->older = newest;
    allocated++;
    return newest = object;
}

static value number(long amount) { return allocate((struct object){NUMBER, .number = amount}); }
static value pair(value first, value rest) { return allocate((struct object){PAIR, .first = first, .rest = rest}); }

static value symbol(const char *name, size_t length) {
    for (value list = symbols; list; list = list->rest)
        if (strlen(list->first->name) == length && memcmp(list->first->name, name, length) == 0)
            return list->first;
    char *copy = calloc(length + 1, 1);
    if (!copy) fail("out of memory");
    symbols = pair(allocate((struct object){SYMBOL, .name = memcpy(copy, name, length)}), symbols);
    return symbols->first;
}

static value named(const char *name) { return symbol(name, strlen(name)); }

static void mark(value object) {
    while (object && !object->marked) {
        object->marked = true;
        switch (object->kind) {
        case SYMBOL: object = object->global; break;
        case PAIR: mark(object->first); object = object->rest; break;
        case CLOSURE: mark(object->parameters); mark(object->body); object = object->environment; break;
        default: return;
        }
    }
}

static void collect(void) {
    mark(symbols);
    for (value *link = &newest; *link;) {
        value object = *link;
        if (object->marked) {
            object->marked = false;
            link = &object->older;
        } else {
            *link = object->older;
            if (object->kind == SYMBOL) free(object->name);
            free(object);
            collected++;
        }
    }
}

static value expect(value object, enum kind kind) {
    static const char *const names[] = {[NUMBER] = "number", [SYMBOL] = "symbol", [PAIR] = "pair", [CLOSURE] = "function"};
    if (!object || object->kind != kind) fail("expected a %s", names[kind]);
    return object;
}

static value first(value list) { return expect(list, PAIR)->first; }
static value rest(value list) { return expect(list, PAIR)->rest; }
static value second(value list) { return first(rest(list)); }

// Reading and printing.

static char peek(const char **text) {
    while (isspace((unsigned char)**text)) ++*text;
    return **text;
}

static value read_form(const char **text) {
    switch (peek(text)) {
    case '\0': fail("the text ends inside a list");
    case ')': fail("unexpected )");
    case '\'':
        ++*text;
        return pair(named("quote"), pair(read_form(text), NULL));
    case '(': {
        value list = NULL, *end = &list;
        for (++*text; peek(text) != ')'; end = &(*end)->rest) *end = pair(read_form(text), NULL);
        ++*text;
        return list;
    }
    default: {
        const char *start = *text;
        char *after_digits;
        long amount = strtol(start, &after_digits, 10);
        *text += strcspn(start, "()' \t\n\v\f\r");
        return after_digits == *text ? number(amount) : symbol(start, *text - start);
    }
    }
}

static void print(value object) {
    if (!object) {
        printf("()");
    } else if (object->kind == NUMBER) {
        printf("%ld", object->number);
    } else if (object->kind == SYMBOL) {
        printf("%s", object->name);
    } else if (object->kind == PAIR) {
        for (char before = '('; object && object->kind == PAIR; object = object->rest, before = ' ') {
            putchar(before);
            print(object->first);
        }
        if (object) printf(" . "), print(object);
        putchar(')');
    } else {
        printf("<function>");
    }
}

// Evaluation. An environment is a list of (symbol . value) pairs.

static value truth, quote_form, if_form, define_form, lambda_form, let_form;

static value evaluate(value form, value environment);

static value closure(value parameters, value body, value environment) {
    return allocate((struct object){CLOSURE, .parameters = parameters, .body = body, .environment = environment});
}

static value look_up(value name, value environment) {
    for (; environment; environment = environment->rest)
        if (environment->first->first == name) return environment->first->rest;
    if (!name->bound) fail("%s is not defined", name->name);
    return name->global;
}

static value define(value name, value meaning) {
    expect(name, SYMBOL)->bound = true;
    name->global = meaning;
    return name;
}

static value evaluate_each(value forms, value environment) {
    value list = NULL, *end = &list;
    for (; forms; forms = rest(forms), end = &(*end)->rest) *end = pair(evaluate(first(forms), environment), NULL);
    return list;
}

static value evaluate(value form, value environment) {
    for (;;) {
        if (form && form->kind == SYMBOL) return look_up(form, environment);
        if (!form || form->kind != PAIR) return form;
        value head = form->first, operands = form->rest;
        if (head == quote_form) return first(operands);
        if (head == lambda_form) return closure(first(operands), second(operands), environment);
        if (head == define_form) {
            value target = first(operands);
            if (!target || target->kind != PAIR) return define(target, evaluate(second(operands), environment));
            return define(target->first, closure(target->rest, second(operands), environment));
        }
        if (head == if_form) {
            form = second(evaluate(first(operands), environment) ? operands : rest(operands));
        } else if (head == let_form) {
            for (value list = first(operands); list; list = rest(list))
                environment = pair(pair(first(first(list)), evaluate(second(first(list)), environment)), environment);
            form = second(operands);
        } else {
            value function = evaluate(head, environment), arguments = evaluate_each(operands, environment);
            if (function && function->kind == PRIMITIVE) return function->primitive(arguments);
            environment = expect(function, CLOSURE)->environment;
            for (value names = function->parameters; names; names = rest(names), arguments = rest(arguments))
                environment = pair(pair(first(names), first(arguments)), environment);
            form = function->body;
        }
    }
}

#define ON_NUMBERS(name, result) \
    static value name(value arguments) { \
        long a = expect(first(arguments), NUMBER)->number, b = expect(second(arguments), NUMBER)->number; \
        return result; \
    }

ON_NUMBERS(add, number(a + b))
ON_NUMBERS(subtract, number(a - b))
ON_NUMBERS(multiply, number(a * b))
ON_NUMBERS(modulo, b ? number(a % b) : (fail("division by zero"), NULL))
ON_NUMBERS(less, a < b ? truth : NULL)
ON_NUMBERS(equal, a == b ? truth : NULL)

static value cons(value arguments) { return pair(first(arguments), second(arguments)); }
static value car(value arguments) { return first(first(arguments)); }
static value cdr(value arguments) { return rest(first(arguments)); }
static value list(value arguments) { return arguments; }

static const char demonstration[] =
    "(define (range from to) (if (< from to) (cons from (range (+ from 1) to)) '()))"
    "(define (map f l) (if l (cons (f (car l)) (map f (cdr l))) '()))"
    "(define (keep f l) (if l (if (f (car l)) (cons (car l) (keep f (cdr l))) (keep f (cdr l))) '()))"
    "(define (fold f sum l) (if l (fold f (f sum (car l)) (cdr l)) sum))"
    "(define (sieve l) (if l (cons (car l) (sieve (keep (lambda (n) (< 0 (mod n (car l)))) (cdr l)))) '()))"
    "(define (fib n) (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2)))))"
    "(define (compose f g) (lambda (x) (f (g x))))"
    "(sieve (range 2 100))"
    "(map fib (range 0 18))"
    "(fold * 1 (range 1 21))"
    "(let ((double (lambda (x) (* 2 x))) (four (double 2))) (list four ((compose double fib) 10) (cons 'a 'b)))";

int main(int argc, char **argv) {
    static const struct { const char *name; value (*function)(value); } primitives[] = {
        {"+", add}, {"-", subtract}, {"*", multiply}, {"mod", modulo}, {"<", less}, {"=", equal},
        {"cons", cons}, {"car", car}, {"cdr", cdr}, {"list", list},
    };
    for (size_t i = 0; i < sizeof primitives / sizeof *primitives; i++)
        define(named(primitives[i].name), allocate((struct object){PRIMITIVE, .primitive = primitives[i].function}));
    truth = define(named("t"), named("t"));
    quote_form = named("quote");
    if_form = named("if");
    define_form = named("define");
    lambda_form = named("lambda");
    let_form = named("let");

    for (const char *text = argc > 1 ? argv[1] : demonstration; peek(&text); collect()) {
        print(evaluate(read_form(&text), NULL));
        putchar('\n');
    }
    printf("%ld objects allocated, %ld collected\n", allocated, collected);
    return EXIT_SUCCESS;
}
