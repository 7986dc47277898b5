// Every function of the API, used well and badly.
#include <stdio.h>
#include <string.h>
#include <whale.h>

#define CHECK(it) ((it) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #it), exit(1)))
#define VALUE(kind, member, ...) ((whale_value){kind, {.member = __VA_ARGS__}})

static const char source[] =
    "char *greet(const char *); signed char fail(float); void *malloc(unsigned long);\n"
    "int count; int bump(signed char by) { return count += by; }\n"
    "char *hello(void) { return greet(\"you\"); }\n"
    "int failing(float x) { return fail(x); }\n"
    "void fill(char *to, int n) { while (n--) to[n] = 7; }\n"
    "void spin(void) { for (;;); }\n"
    "int dive(int n) { volatile int cell = n; return dive(n + 1) + cell; }\n"
    "void *much(void) { return malloc(1 << 24); }\n"
    "__int128 wide(void) { return 0; }\n";

static void ok(whale_error *error) {
    if (error) fprintf(stderr, "%s\n", whale_error_message(error)), exit(1);
}

static bool says(whale_error *error, const char *part) {
    bool holds = error && strstr(whale_error_message(error), part);
    if (error && !holds) fprintf(stderr, "%s\n", whale_error_message(error));
    whale_error_free(error);
    return holds;
}

static const char *greet(void *data, const whale_program *program, const whale_value *arguments, whale_value *result) {
    char text[16] = "hello ";
    size_t length;
    ok(whale_text_length(program, arguments[0].of.pointer, &length));
    ok(whale_read(program, arguments[0].of.pointer, 0, length, text + 6));
    ok(whale_allocate(program, text, strlen(text) + 1, &result->of.pointer));
    ++*(int *)data;
    return NULL;
}

static const char *fail(void *data, const whale_program *program, const whale_value *arguments, whale_value *result) {
    (void)data, (void)program;
    result->of.i = arguments[0].of.f;
    return result->of.i == 0 ? "zero" : NULL;
}

static whale_value result;

static whale_error *call(whale_program *program, const char *name, size_t count, const whale_value *arguments) {
    whale_function *function;
    whale_error *error = whale_program_function(program, name, &function);
    if (!error) error = whale_call(function, arguments, count, &result), whale_function_free(function);
    return error;
}

int main(void) {
    whale_module *module;
    whale_program *program, *other;
    whale_compiler *compiler = whale_compiler_new();
    int greetings = 0;
    CHECK(says(whale_module_load("absent.json", &module), "cannot read absent.json"));
    CHECK(says(whale_module_load(NULL, &module), "the path is null"));
    CHECK(says(whale_module_parse("a.c", "int f(", 6, &module), "a.c:1"));
    ok(whale_module_parse("a.c", source, strlen(source), &module));
    CHECK(says(whale_compile(compiler, module, &program), "unresolved import"));
    CHECK(says(whale_compile(compiler, module, NULL), "is null"));
    CHECK(says(whale_compiler_import(compiler, "f", NULL, 0, 99, fail, NULL), "99 is no type"));
    ok(whale_compiler_import(compiler, "greet", (whale_type[]){WHALE_POINTER}, 1, WHALE_POINTER, greet, &greetings));
    ok(whale_compiler_import(compiler, "fail", (whale_type[]){WHALE_F32}, 1, WHALE_I8, fail, NULL));
    ok(whale_compiler_optimize(compiler, false));
    ok(whale_compiler_timeout(compiler, 500));
    ok(whale_compiler_max_heap(compiler, 1 << 20));
    ok(whale_compiler_max_stack(compiler, 1 << 20));
    ok(whale_compile(compiler, module, &program));
    ok(whale_compiler_link(compiler, program));
    whale_module_free(module), whale_compiler_free(compiler);

    ok(call(program, "bump", 1, &VALUE(WHALE_I8, i, -2)));
    CHECK(result.type == WHALE_I32 && result.of.i == -2);
    ok(whale_program_instance(program, &other));
    ok(call(other, "bump", 1, &VALUE(WHALE_I8, i, 5)));
    CHECK(result.of.i == 5);
    CHECK(says(call(program, "bump", 1, &VALUE(WHALE_I8, i, 200)), "does not fit"));
    CHECK(says(call(program, "bump", 1, &VALUE(WHALE_F64, f, 1)), "argument 1 is no i8"));
    CHECK(says(call(program, "bump", 0, NULL), "argument count"));
    CHECK(says(call(program, "wide", 0, NULL), "has no i128"));

    char text[16] = "";
    ok(call(program, "hello", 0, NULL));
    whale_pointer *hello = result.of.pointer;
    ok(whale_write(program, hello, 0, 1, "H"));
    ok(whale_read(program, hello, 0, 10, text));
    CHECK(!strcmp(text, "Hello you") && greetings == 1);
    CHECK(says(whale_read(program, hello, 1, 10, text), "outside its allocation"));
    CHECK(says(whale_read(other, hello, 0, 1, text), "another program"));
    CHECK(says(whale_read(program, NULL, 0, 1, text), "null pointer"));
    ok(whale_deallocate(program, hello));
    CHECK(says(whale_write(program, hello, 0, 1, "h"), "lifetime has ended"));
    whale_pointer_free(hello);

    ok(call(program, "fill", 2, (whale_value[]){VALUE(WHALE_MUTABLE_BYTES, bytes, {text, 2}), VALUE(WHALE_I32, i, 2)}));
    CHECK(!memcmp(text, "\7\7l", 3));
    CHECK(says(call(program, "fill", 2, (whale_value[]){VALUE(WHALE_BYTES, bytes, {text, 2}), VALUE(WHALE_I32, i, 2)}), "permission"));

    whale_error *error = call(program, "failing", 1, &VALUE(WHALE_F32, f, 0));
    const whale_trap *trap = whale_error_trap(error);
    CHECK(!strcmp(trap->reason, "zero") && !strcmp(trap->function, "failing") && !strcmp(trap->file, "a.c") && trap->line == 4);
    whale_error_free(error);
    CHECK(says(call(program, "failing", 1, &VALUE(WHALE_F32, f, 1000)), "does not fit"));
    CHECK(says(call(program, "spin", 0, NULL), "time limit reached"));
    CHECK(says(call(program, "dive", 1, &VALUE(WHALE_I32, i, 0)), "stack overflow"));
    ok(call(program, "much", 0, NULL));
    CHECK(result.type == WHALE_POINTER && !result.of.pointer);

    whale_program_free(program), whale_program_free(other), whale_program_free(NULL);
    puts("all held");
}
