//! Builds a function with a loop, prints its IR, and runs it natively: `cargo run --example builder`.

use whale::ir::{self, IntPredicate, ModuleBuilder, Type};

/// `factorial(n: u64) -> u64`, which traps if the result does not fit.
fn factorial() -> ir::Module {
    let mut module = ModuleBuilder::default();
    let mut f = module.begin_function("factorial", vec![("n".into(), Type::U64)], Type::U64);
    let (entry, head, body, done) =
        (f.entry_block(), f.create_block("head"), f.create_block("body"), f.create_block("done"));
    let (n, one) = (f.param(0), f.const_u64(1));
    f.br(head);

    f.switch_to_block(head);
    let left = f.phi(Type::U64, vec![(n, entry)]);
    let product = f.phi(Type::U64, vec![(one, entry)]);
    let more = f.cmp(IntPredicate::Ugt, left, one);
    f.cbr(more, body, done);

    f.switch_to_block(body);
    let checked = f.umul_chk(Type::U64, product, left);
    let (next_product, overflowed) = (f.extract(checked, 0), f.extract(checked, 1));
    f.trap_if(overflowed, "the factorial is too large");
    let next_left = f.sub(Type::U64, left, one);
    f.add_phi_input(left, next_left, body);
    f.add_phi_input(product, next_product, body);
    f.br(head);

    f.switch_to_block(done);
    f.ret(Some(product));
    f.finish();
    module.finish()
}

fn main() -> Result<(), whale::Error> {
    let module = factorial();
    print!("{}", ir::print_module(&module));
    let factorial = whale::Jit::new().compile(module)?.function::<u64, u64>("factorial")?;
    println!("20! = {}", factorial.call(20)?);
    println!("21! = {}", factorial.call(21).unwrap_err());
    Ok(())
}

#[test]
fn it_multiplies_until_it_overflows() {
    let factorial =
        whale::Jit::new().compile(factorial()).unwrap().function::<u64, u64>("factorial").unwrap();
    assert_eq!(factorial.call(20), Ok(2_432_902_008_176_640_000));
    assert_eq!(factorial.call(21).unwrap_err().reason, "the factorial is too large");
}
