//! What the builder makes, what it refuses, and what it leaves to the verifier.

use ir::{
    BuildError, Callee, CallingConvention, ConstNode, ConstTree, Constant, FunctionBuilder,
    FunctionSignature, Id, Initializer, IntPredicate, Linkage, ModuleBuilder, Position, SourceType,
    StorageDeclaration, StorageId, Target, Type, ValueId,
};

use crate::{assert_refused, new_module};

fn c_signature(params: Vec<Type>, ret: Type) -> FunctionSignature {
    FunctionSignature { params, ret, convention: CallingConvention::SysV64, variadic: false }
}

#[track_caller]
fn assert_prints(builder: ModuleBuilder, items: &str) {
    let module = builder.finish();
    ir::verify_module(&module).unwrap();
    let header = "module {\n  format_version 2\n  semantics_version 1\n  target \"x86_64-whale-linux\"\n  \
                  datalayout { ptr=64, endian=little }\n";
    assert_eq!(ir::print_module(&module), format!("{header}{items}\n\n}}\n"));
}

#[test]
fn arithmetic_on_constants_is_kept() {
    let target = Target::lookup("x86_64-whale-linux").unwrap();
    let mut module = ModuleBuilder::new(target.name(), target.data_layout());
    let mut sum = module.begin_function("sum", vec![], Type::I32);
    let (a, b) = (sum.const_i32(-3), sum.const_i32(10));
    let total = sum.add(Type::I32, a, b);
    sum.ret(Some(total));
    sum.finish();
    let items = r#"
  declare @f0 "sum": whale () -> i32, linkage internal

  fn @sum() -> i32, id @f0 {
  entry:
    %v0: i32 = const i32 -3
    %v1: i32 = const i32 10
    %v2: i32 = add i32 %v0, %v1
    ret i32 %v2
  }"#;
    assert_prints(module, items);
}

#[test]
fn refused_calls_leave_no_trace_among_accepted_ones() {
    let mut module = new_module();
    let signature = c_signature(vec![Type::I32], Type::I32);
    let abs = module.declare_function("abs", signature, Linkage::External, Some("c_abs".into())).unwrap();
    let mut main = module.begin_function("main", vec![], Type::I32);
    let number = main.const_i32(-1);
    let pointer = main.function_addr(abs).unwrap();

    let count = BuildError::ArgumentCount { expected: 1, found: 0 };
    assert_eq!(main.call(Callee::Direct(abs), vec![]), Err(count));
    assert!(matches!(main.call(Callee::Direct(abs), vec![pointer]), Err(BuildError::ArgumentType { .. })));
    assert!(matches!(main.call(Callee::Indirect(number), vec![]), Err(BuildError::WrongKindOfType { .. })));
    assert_eq!(main.call(Callee::Direct(abs), vec![ValueId::from_raw(99)]), Err(BuildError::UnknownValue));
    assert!(matches!(main.function_addr(Id::from_raw(99)), Err(BuildError::UnknownItem(_))));
    assert_eq!(main.null_function(c_signature(vec![Type::Void], Type::Void)), Err(BuildError::VoidParameter));

    main.call(Callee::Direct(abs), vec![number]).unwrap();
    let result = main.call(Callee::Indirect(pointer), vec![number]).unwrap();
    main.ret(result);
    assert_eq!(main.call(Callee::Direct(abs), vec![number]), Err(BuildError::InstructionAfterTerminator));
    main.finish();
    let items = r#"
  declare @f0 "abs": sysv64 (i32) -> i32, linkage external, link_name "c_abs"
  declare @f1 "main": whale () -> i32, linkage internal

  fn @main() -> i32, id @f1 {
  entry:
    %v0: i32 = const i32 -1
    %v1: fnptr<sysv64 (i32) -> i32> = function_addr @f0
    %v2: i32 = call sysv64 i32 @f0(%v0)
    %v3: i32 = call sysv64 i32 indirect %v1(%v0)
    ret i32 %v3
  }"#;
    assert_prints(module, items);
}

#[test]
fn numbers_run_on_allocas_rise_and_phis_take_late_inputs() {
    let mut module = new_module();
    let mut first = module.begin_function("first", vec![("unused".into(), Type::U8)], Type::Void);
    first.ret(None);
    first.finish();

    let mut spin = module.begin_function("spin", vec![("n".into(), Type::U8)], Type::Void);
    let (n, entry, again) = (spin.param(0), spin.entry_block(), spin.create_block("again"));
    let one = spin.const_u8(1);
    spin.br(again);
    spin.switch_to_block(again);
    let phi = spin.phi(Type::U8, vec![(n, entry)]);
    let slot = spin.alloca(Type::tuple(vec![Type::U8, Type::Bool]), 1);
    let pair = spin.usub_chk(Type::U8, phi, one);
    let next = spin.extract(pair, 0);
    spin.gep(slot, vec![n, one]);
    spin.add_phi_input(phi, next, again);
    spin.switch(next, again, vec![(7u8.into(), again)]);
    spin.finish();
    let items = r#"
  declare @f0 "first": whale (u8) -> void, linkage internal
  declare @f1 "spin": whale (u8) -> void, linkage internal

  fn @first(unused: u8) -> void, id @f0 {
  entry:
    ret void
  }

  fn @spin(n: u8) -> void, id @f1 {
  entry:
    %v4: ptr<tuple<u8, bool>> = alloca tuple<u8, bool>, align 1
    %v2: u8 = const u8 1
    br label 2
  again:
    %v3: u8 = phi u8 [ %v1, 1 ], [ %v6, 2 ]
    %v5: tuple<u8, bool> = usub_chk u8 %v3, %v2
    %v6: u8 = extract %v5, 0
    %v7: ptr<bool> = gep %v4, %v1, %v2
    switch u8 %v6, label 2 [ 7: 2 ]
  }"#;
    assert_prints(module, items);
}

#[test]
fn declarations_are_checked_at_once() {
    let mut module = new_module();
    let plain = || c_signature(vec![Type::I8], Type::Void);
    let mut declare = |name: &str, signature, link_name: &str| {
        module.declare_function(name, signature, Linkage::External, Some(link_name.into()))
    };
    let f = declare("f", plain(), "f").unwrap();
    assert_eq!(declare("f", plain(), "f"), Ok(f));
    assert_eq!(declare("f", plain(), "g"), Err(BuildError::ConflictingDeclaration("f".into())));
    assert_eq!(declare("g", plain(), "f"), Err(BuildError::DuplicateLinkName("f".into())));
    assert_eq!(declare("g", plain(), "a\0b"), Err(BuildError::InvalidLinkName));
    let variadic = || FunctionSignature { variadic: true, ..plain() };
    assert!(matches!(declare("g", variadic(), "g"), Err(BuildError::NeedsCExtension(_))));
    module.enable_c_extension();
    assert_eq!(
        module.declare_function("g", variadic(), Linkage::External, Some("g".into())),
        Ok(Id::from_raw(1))
    );

    assert!(matches!(module.begin_declared_function(f, vec![]), Err(BuildError::ParameterCount { .. })));
    let mut body = module.begin_declared_function(f, vec!["x".into()]).unwrap();
    body.ret(None);
    body.finish();
    assert!(matches!(module.begin_declared_function(f, vec!["x".into()]), Err(BuildError::DuplicateBody)));
    module.finish().verify().unwrap();
}

#[test]
fn data_can_be_declared_inside_a_function() {
    let mut module = new_module();
    let base = module.add_global("base", Constant::from(5u16)).unwrap();
    module.add_global("copy", ConstTree { nodes: vec![ConstNode::Global(base)] }).unwrap();
    let mut read = module.begin_function("read", vec![], Type::U16);
    let cell = |name| StorageDeclaration::new(name, Type::U16, Initializer::Uninitialized);
    assert_eq!(read.module().declare_storage(cell("base")), Err(BuildError::DuplicateName("base".into())));
    let id = read.module().declare_storage(cell("cell")).unwrap();
    let address = read.global_addr(id);
    let value = read.load(Type::U16, address, 2);
    read.ret(Some(value));
    read.finish();
    module.set_initializer(id, Initializer::Value(9u16.into()));
    let text = ir::print_module(&module.finish().verify().unwrap());
    assert!(text.contains(r#"global @g1 "copy": u16 = const u16 5, align 2, init_expr u16 @g0"#), "{text}");
    assert!(text.contains(r#"storage @g2 "cell": u16 = value u16 9, align 2, access readwrite"#), "{text}");
}

/// Runs `misuse` in a void function, with a value that belongs to another one.
#[track_caller]
fn assert_misuse(cause: &str, misuse: impl FnOnce(&mut FunctionBuilder, ValueId)) {
    let mut module = new_module();
    let mut other = module.begin_function("other", vec![], Type::Void);
    let foreign = other.const_i32(0);
    other.ret(None);
    other.finish();
    let mut function = module.begin_function("f", vec![], Type::Void);
    misuse(&mut function, foreign);
    if !function.is_terminated() {
        function.ret(None);
    }
    function.finish();
    let module = module.finish();
    assert_refused(&module, cause);
    ir::print_module(&module);
}

#[test]
fn misuse_inside_a_function_comes_back_from_the_verifier() {
    assert_misuse("second terminator", |f, _| {
        f.ret(None);
        f.trap("again");
    });
    assert_misuse("after its block's terminator", |f, _| {
        f.ret(None);
        f.const_bool(true);
    });
    assert_misuse("value that does not belong", |f, foreign| _ = f.neg(Type::I32, foreign));
    assert_misuse("value that does not belong", |f, foreign| _ = f.extract(foreign, 0));
    assert_misuse("value that does not belong", |f, foreign| _ = f.gep(foreign, vec![]));
    assert_misuse("block that does not belong", |f, _| f.br(Id::from_raw(0)));
    assert_misuse("block that does not belong", |f, _| f.switch_to_block(Id::from_raw(0)));
    assert_misuse("no terminator", |f, _| _ = f.create_block("empty"));
    assert_misuse("no parameter 0", |f, _| _ = f.param(0));
    assert_misuse("not a phi", |f, foreign| f.add_phi_input(foreign, foreign, f.entry_block()));
    assert_misuse("a storage item", |f, _| _ = f.global_addr(StorageId::from_raw(0)));
    assert_misuse("a storage item", |f, _| {
        f.module().set_initializer(Id::from_raw(0), Initializer::Imported)
    });
    assert_misuse("has no layout", |f, _| _ = f.alloca(Type::Void, 1));
    assert_misuse("expected i32, found u32", |f, _| {
        let (a, b) = (f.const_i32(1), f.const_u32(1));
        f.cmp(IntPredicate::Eq, a, b);
    });
    assert_misuse("expected i8, found u8", |f, _| {
        let (value, next) = (f.const_i8(1), f.create_block("next"));
        f.switch(value, next, vec![(1u8.into(), next)]);
    });
    assert_misuse("not an alloca", |f, _| {
        let value = f.const_i8(1);
        f.add_variable("x", value, false);
    });
    assert_misuse("limit", |f, _| _ = f.alloca((0..300).fold(Type::U8, |ty, _| Type::ptr(ty)), 8));
    assert_misuse("limit", |f, _| {
        f.alloca((0..100).fold(Type::tuple(vec![]), |ty, _| Type::tuple(vec![ty.clone(), ty])), 8);
    });
}

#[test]
fn misuse_of_whole_functions_comes_back_from_the_verifier() {
    let mut module = new_module();
    module.begin_function("dropped", vec![], Type::Void).ret(None);
    assert_refused(&module.finish(), r#"not finished (in function @f0 "dropped")"#);

    for (second, cause) in [(Type::Void, "already has a body"), (Type::I8, "conflicting declarations")] {
        let mut module = new_module();
        for ret in [Type::Void, second] {
            let mut function = module.begin_function("twice", vec![], ret);
            function.trap("");
            function.finish();
        }
        assert_refused(&module.finish(), cause);
    }
}

#[test]
fn an_error_carries_its_site_and_source_position() {
    let mut module = new_module();
    let mut function = module.begin_function("f", vec![], Type::I32);
    let wrong = function.const_bool(true);
    function.at("main.wave", 7, 3);
    function.ret(Some(wrong));
    let id = function.finish();
    let error = module.finish().verify().unwrap_err();
    let message = r#"type mismatch: expected i32, found bool (in function @f0 "f" at %b0 instruction 1)"#;
    assert_eq!(error.message(), message);
    assert_eq!((error.function, error.site.map(|site| site.index)), (Some(id), Some(1)));
    assert_eq!(error.source_position(), Some(("main.wave", Position { line: 7, column: 3 })));
    assert_eq!(error.to_string(), error.message() + " at main.wave:7:3");
}

#[test]
fn a_source_type_can_refer_to_itself() {
    let mut module = new_module();
    let node = module.add_source_type(SourceType::Plain(Type::Void));
    module.set_source_type(node, SourceType::Pointer(node));
    assert_eq!(module.as_module().descriptions.types[node], SourceType::Pointer(node));
    module.set_source_type(Id::from_raw(1), SourceType::Pointer(node));
    assert_refused(&module.finish(), "a source type");
}
