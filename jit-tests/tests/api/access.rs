//! The host's reads and writes through a `Pointer`.

use whale::{Cause, Error, Jit, Pointer, Program};

use crate::{assert_error, c, engines};

const SOURCE: &str = r#"
    void *malloc(unsigned long); void free(void *);
    struct node { char tag; double weight; struct node *next; };
    static struct node last = {2, 0.5, 0}, first = {1, 1.5, &last};
    const char *name(void) { return "whale"; }
    const char *latin(void) { return "caf\xe9"; }
    const char *open(void) { static const char letters[2] = "ab"; return letters; }
    struct node *list(void) { return &first; }
    double weigh(struct node *it) { return it ? it->weight + weigh(it->next) : 0; }
    void *fresh(void) { return malloc(24); }
    void *padded(void) { struct node *it = malloc(sizeof *it); it->tag = 3, it->weight = 4, it->next = 0; return it; }
    void *local(void) { int cell = 1; void *volatile it = &cell; return it; }
    void *code(void) { return (void *)name; }
    void *forged(unsigned long address) { return (void *)address; }
    void release(void *block) { free(block); }"#;

type Node = (i8, f64, Pointer);

fn get(program: &Program, name: &str) -> Pointer {
    program.function::<(), Pointer>(name).unwrap().call(()).unwrap()
}

#[track_caller]
fn cause<T: std::fmt::Debug>(outcome: Result<T, Error>) -> Cause {
    let Err(Error::Access { cause, .. }) = outcome else { panic!("{outcome:?}") };
    cause
}

#[test]
fn values_and_pointers_are_read_and_written() {
    for program in engines!(c(SOURCE)) {
        let name = get(&program, "name");
        assert_eq!(program.read_str(&name).unwrap(), "whale");
        assert_eq!(program.read_slice::<u8>(&name.offset(1), 3).unwrap(), b"hal");
        assert_eq!(program.read_c_str(&get(&program, "latin")).unwrap().as_bytes(), b"caf\xe9");

        let (tag, weight, last): Node = program.read(&get(&program, "list")).unwrap();
        assert_eq!((tag, weight, program.read(&last).unwrap()), (1, 1.5, (2i8, 0.5, Pointer::NULL)));
        assert_eq!(program.read::<Node>(&get(&program, "padded")).unwrap(), (3, 4.0, Pointer::NULL));

        let added = program.allocate::<Node>(&[(0, 8.0, Pointer::NULL)]).unwrap();
        program.write(&last.offset(16), added.clone()).unwrap();
        let weigh = program.function::<&Pointer, f64>("weigh").unwrap();
        assert_eq!(weigh.call(&get(&program, "list")), Ok(10.0));
        program.free(&added).unwrap();
        assert_eq!(weigh.call(&last).unwrap_err().cause, Cause::LifetimeEnded);
    }
}

#[test]
fn no_pointer_leads_the_host_astray() {
    let secret = [7u8; 8];
    for program in engines!(c(SOURCE)) {
        let [name, fresh, code] = ["name", "fresh", "code"].map(|function| get(&program, function));
        assert_eq!(cause(program.read::<u8>(&Pointer::NULL)), Cause::NullPointer);
        assert_eq!(cause(program.read::<u64>(&name)), Cause::OutOfBounds);
        assert_eq!(cause(program.read::<u8>(&name.offset(-1))), Cause::OutOfBounds);
        assert_eq!(cause(program.read_slice::<u64>(&name, usize::MAX / 4)), Cause::OutOfBounds);
        assert_eq!(cause(program.read_str(&get(&program, "open"))), Cause::OutOfBounds);
        assert_eq!(cause(program.write(&name, 0u8)), Cause::PermissionDenied);
        assert_eq!(cause(program.read::<i32>(&fresh)), Cause::Uninitialized);
        assert_eq!(cause(program.read_str(&fresh)), Cause::Uninitialized);
        assert_eq!(cause(program.read::<i32>(&get(&program, "local"))), Cause::LifetimeEnded);
        assert_eq!(cause(program.read::<u8>(&code)), Cause::RawPointer);
        assert_eq!(cause(program.write(&code, 0u8)), Cause::RawPointer);
        assert_eq!(cause(program.free(&name)), Cause::NotHeapBlock);
        assert_error(program.read_str(&get(&program, "latin")), "not UTF-8 at byte 3");
        assert_error(program.read::<bool>(&name), "neither 0 nor 1");

        let forged =
            program.function::<u64, Pointer>("forged").unwrap().call(secret.as_ptr() as u64).unwrap();
        assert_eq!(cause(program.read::<u8>(&forged)), Cause::RawPointer);
        assert_eq!(cause(program.write(&forged, 0u8)), Cause::RawPointer);

        assert_eq!(cause(program.write_slice(&fresh, &[1u64; 4])), Cause::OutOfBounds);
        assert_eq!(cause(program.read::<u8>(&fresh)), Cause::Uninitialized);
        program.call("release", &[fresh.clone().into()]).unwrap();
        assert_eq!(cause(program.write(&fresh, 0u8)), Cause::LifetimeEnded);
        assert_eq!(cause(program.free(&fresh)), Cause::LifetimeEnded);
    }
}

#[test]
fn a_pointer_serves_only_its_own_program() {
    let (ours, theirs) = (engines!(c(SOURCE)), engines!(c(SOURCE)));
    for program in &ours {
        let cell = get(program, "fresh");
        for other in &theirs {
            let strange = get(other, "list");
            assert!(program.read::<u8>(&strange).is_err() && program.write(&strange, 0u8).is_err());
            // The interpreter stores it as one that has ended.
            let stored = program.write(&cell, strange).and_then(|()| program.read::<Pointer>(&cell));
            assert!(stored.and_then(|stored| program.read::<u8>(&stored)).is_err());
        }
    }
}

#[test]
fn the_host_keeps_to_the_heap_limit() {
    let program = Jit::new().max_heap(1 << 16).compile(c(SOURCE)).unwrap();
    assert_eq!(cause(program.allocate(&vec![0u8; 1 << 17])), Cause::OutOfMemory);
}
