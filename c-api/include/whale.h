/* Whale's C API. docs/c-api.md is its manual. Generated from c-api/src: do not edit.
 *
 * A function that returns a whale_error gives null if it succeeds, and only then writes its last argument. Each pointer
 * is null, which is an error unless said otherwise, or is valid for the call. Strings are UTF-8 and end with NUL. */

#ifndef WHALE_H
#define WHALE_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

// Settings and imports, for any number of modules.
typedef struct whale_compiler whale_compiler;

// Why a call failed. Free it with whale_error_free.
typedef struct whale_error whale_error;

// A function of a program, which it keeps alive. Any thread may call it.
typedef struct whale_function whale_function;

// A module that passed the verifier.
typedef struct whale_module whale_module;

// A handle of a program's pointer, with its authority. Null stands for the program's null.
typedef struct whale_pointer whale_pointer;

// Machine code, with its storage and heap. Any thread may use it.
typedef struct whale_program whale_program;

// One of the constants WHALE_VOID to WHALE_MUTABLE_BYTES.
typedef uint32_t whale_type;

// Memory of the host's.
typedef struct whale_bytes {
  // Its first byte.
  void *start;
  // How many it has.
  size_t size;
} whale_bytes;

// What a value holds.
typedef union whale_contents {
  // A signed integer, which must fit its type.
  int64_t i;
  // An unsigned one.
  uint64_t u;
  // A float.
  double f;
  // Null for the program's null.
  struct whale_pointer *pointer;
  // Lent memory.
  struct whale_bytes bytes;
} whale_contents;

// An argument or a result.
typedef struct whale_value {
  // Which member of `of` it has.
  whale_type type;
  // What it holds.
  union whale_contents of;
} whale_value;

// A function of the host. It gives null, or the reason of a trap, which is copied at once.
//
// `result` has its type already. The program and the handles in `arguments` last until it returns. A handle in
// `result` is one of those, or a new one that Whale then frees. It may call the program, but not leave by longjmp.
typedef const char *(*whale_import)(void *data,
                                    const struct whale_program *program,
                                    const struct whale_value *arguments,
                                    struct whale_value *result);

// A fault of a running program. Its strings last as long as its error.
typedef struct whale_trap {
  // Such as "division by zero".
  const char *reason;
  // The function in which it happened.
  const char *function;
  // Its source file; empty if that is unknown.
  const char *file;
  // From 1; 0 if it is unknown.
  uint32_t line;
  // Likewise.
  uint32_t column;
} whale_trap;

// No value.
#define WHALE_VOID 0

// In `u`, as 0 or 1.
#define WHALE_BOOL 1

// In `i`.
#define WHALE_I8 2

// In `i`.
#define WHALE_I16 3

// In `i`.
#define WHALE_I32 4

// In `i`.
#define WHALE_I64 5

// In `u`.
#define WHALE_U8 6

// In `u`.
#define WHALE_U16 7

// In `u`.
#define WHALE_U32 8

// In `u`.
#define WHALE_U64 9

// In `f`.
#define WHALE_F32 10

// In `f`.
#define WHALE_F64 11

// In `pointer`.
#define WHALE_POINTER 12

// In `bytes`. Only an argument of whale_call: the program may read exactly these until it returns.
#define WHALE_BYTES 13

// The same, and it may write them too. No other argument overlaps them.
#define WHALE_MUTABLE_BYTES 14

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// A compiler that optimises. Free it with whale_compiler_free.
struct whale_compiler *whale_compiler_new(void);

// Chooses between -O2 and -O0. Results and traps are the same.
struct whale_error *whale_compiler_optimize(struct whale_compiler *compiler, bool optimize);

// Makes a call that takes longer trap.
struct whale_error *whale_compiler_timeout(struct whale_compiler *compiler, uint64_t milliseconds);

// Bounds a program's heap. Beyond it, malloc gives null.
struct whale_error *whale_compiler_max_heap(struct whale_compiler *compiler, size_t bytes);

// Bounds the stack of one call. The calling thread's own stack is always a bound.
struct whale_error *whale_compiler_max_stack(struct whale_compiler *compiler, size_t bytes);

// Resolves imports to the exports of a program, which is then kept alive.
struct whale_error *whale_compiler_link(struct whale_compiler *compiler, const struct whale_program *program);

// Provides the import of that link name. `function` gets `data`, on whichever thread calls the program.
struct whale_error *whale_compiler_import(struct whale_compiler *compiler,
                                          const char *link_name,
                                          const whale_type *parameters,
                                          size_t count,
                                          whale_type result,
                                          whale_import function,
                                          void *data);

// Compiles a module, and runs its constructors.
struct whale_error *whale_compile(const struct whale_compiler *compiler,
                                  const struct whale_module *module,
                                  struct whale_program **program);

// Frees a compiler, or nothing for null. Its programs stay.
void whale_compiler_free(struct whale_compiler *compiler);

// The cause and the place in words, which last as long as the error. Null for null.
const char *whale_error_message(const struct whale_error *error);

// The trap that an error is, or null if it is none.
const struct whale_trap *whale_error_trap(const struct whale_error *error);

// Frees an error, or nothing for null.
void whale_error_free(struct whale_error *error);

// Copies bytes out of a program's memory, from so far past a pointer. They must be live and have a value.
struct whale_error *whale_read(const struct whale_program *program,
                               const struct whale_pointer *from,
                               ptrdiff_t offset,
                               size_t size,
                               void *to);

// The length of a string that ends with NUL.
struct whale_error *whale_text_length(const struct whale_program *program,
                                      const struct whale_pointer *text,
                                      size_t *length);

// Copies bytes into a program's memory.
struct whale_error *whale_write(const struct whale_program *program,
                                const struct whale_pointer *to,
                                ptrdiff_t offset,
                                size_t size,
                                const void *from);

// A block on the program's heap that holds these bytes. The program or whale_deallocate frees it.
struct whale_error *whale_allocate(const struct whale_program *program,
                                   const void *from,
                                   size_t size,
                                   struct whale_pointer **block);

// Frees a block on the program's heap, but not its handle.
struct whale_error *whale_deallocate(const struct whale_program *program, const struct whale_pointer *block);

// Frees a handle, or nothing for null. What it points to stays.
void whale_pointer_free(struct whale_pointer *pointer);

// Reads and verifies a .json, .wir or .c file.
struct whale_error *whale_module_load(const char *path, struct whale_module **module);

// The same for text in memory. The name's extension tells its language, and errors and traps show the name.
struct whale_error *whale_module_parse(const char *name,
                                       const char *text,
                                       size_t size,
                                       struct whale_module **module);

// Frees a module, or nothing for null. Its programs stay.
void whale_module_free(struct whale_module *module);

// The same code, with new storage and a heap of its own.
struct whale_error *whale_program_instance(const struct whale_program *program,
                                           struct whale_program **instance);

// Finds a function by its name or link name.
struct whale_error *whale_program_function(const struct whale_program *program,
                                           const char *name,
                                           struct whale_function **function);

// Frees a program, or nothing for null. It lasts until its functions and pointers are freed too.
void whale_program_free(struct whale_program *program);

// Calls a function, if the arguments have its types. After a trap the program can still be used.
//
// The result needs a place even if it is void. Free a pointer in it with whale_pointer_free.
struct whale_error *whale_call(const struct whale_function *function,
                               const struct whale_value *arguments,
                               size_t count,
                               struct whale_value *result);

// Frees a function, or nothing for null.
void whale_function_free(struct whale_function *function);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* WHALE_H */
