//! Encodings, headers and the preprocessor's options.

use frontend_c::{Macro, Options, Source};

use crate::{compile, compile_files};

#[test]
fn marks_line_ends_and_utf16_change_nothing() {
    for text in ["char *s =\n  \"é\";\n", "#define S \\\n  \"é\"\nchar *s =   S;\n"] {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let little: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [windows.as_bytes(), &little, &big] {
            assert_eq!(compile(bytes), Ok(compile(text).unwrap()));
        }
    }
}

#[test]
fn comments_and_strings_may_hold_any_bytes() {
    for start in [&b""[..], b"#define X\n"] {
        let module = compile([start, b"/* \xe9 */ char s[] = \"\xff\";"].concat()).unwrap();
        let expected = ir::Initializer::Image(vec![(0, ir::Piece::Bytes(vec![0xff]))]);
        assert_eq!(module.storage.entries()[0].initializer, expected);
    }
}

#[test]
fn the_standard_headers_add_nothing_to_a_module() {
    let headers = "assert complex ctype errno fenv float inttypes iso646 limits locale math setjmp signal stdalign \
        stdarg stdatomic stdbool stddef stdint stdio stdlib stdnoreturn string tgmath threads time uchar wchar wctype \
        dirent fcntl pthread unistd arpa/inet sys/mman sys/socket sys/stat sys/time sys/wait";
    let includes: String = headers.split_whitespace().map(|name| format!("#include <{name}.h>\n")).collect();
    let module = compile(format!("#define _GNU_SOURCE\n{includes}")).unwrap();
    assert!(module.declarations.is_empty() && module.storage.is_empty());
}

#[test]
fn options_reach_the_preprocessor_in_order() {
    let macros = vec![Macro::Define("A=1".into()), Macro::Define("B".into()), Macro::Undefine("B".into())];
    let options = Options { macros, standard: Some("c11".into()), ..Options::default() };
    let text = b"int B; _Static_assert(A == 1 && __STDC_VERSION__ == 201112, \"\");";
    compile_files(&[("test.c", text)], &options).unwrap();
}

#[test]
fn a_fault_in_a_header_names_the_header() {
    let dir = tempfile::tempdir().unwrap();
    let (header, path) = (dir.path().join("near \"by\".h"), dir.path().join("main.c"));
    std::fs::write(dir.path().join("beside.h"), "#include <near \"by\".h>\n").unwrap();
    std::fs::write(&header, "\n\tint   x =   y;\n").unwrap();
    std::fs::write(&path, "#include \"beside.h\"\n").unwrap();
    let options = Options { include_dirs: vec![dir.path().into()], ..Options::default() };
    // The second text is not what the file holds, so it cannot be given to the preprocessor by name.
    for text in ["#include \"beside.h\"\n", "#include \"beside.h\"\r\n\r\n"] {
        let error = frontend_c::compile(&[Source::new(&path, text)], &options).unwrap_err();
        assert_eq!(error.to_string(), format!("{}:2:14: `y` is not declared", header.display()));
        assert_eq!(error.source_line, "\tint   x =   y;");
    }
}

#[test]
fn every_instruction_has_a_place() {
    let module = compile("int f(int a, int b) {\n  return a +\n    7 / b;\n}").unwrap();
    let place =
        |location| module.sources.resolve(location).map(|(file, at)| (file, at.line, at.column)).unwrap();
    let instructions = module.functions[0].blocks.entries().iter().flat_map(|block| &block.instructions);
    let places: Vec<_> =
        instructions.map(|instruction| (&instruction.op, place(instruction.location))).collect();
    let division = places.iter().find(|(op, _)| matches!(op, ir::Op::Binary(ir::BinaryOp::Sdiv, ..)));
    let loads = places.iter().filter(|(op, _)| matches!(op, ir::Op::Load { .. })).map(|&(_, place)| place);
    assert_eq!(division.unwrap().1, ("test.c", 3, 7));
    assert_eq!(loads.collect::<Vec<_>>(), [("test.c", 3, 9), ("test.c", 2, 10)]);
}
