//! Inputs, and the places of their faults.

use cases::Workshop;
use whale::{Format, Loader, Source};

use crate::{assert_error, c};

const ANSWER: &str = include_str!("../../../examples/answer.json");

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let module = whale::from_json(ANSWER).unwrap();
    let texts = [
        ("a.JSON", ANSWER.into()),
        ("a.Wir", whale::ir::print_module(&module)),
        ("a b.C", "int main(void)\n{ return 42; }\n".into()),
    ];
    let shop = Workshop::default();
    for (name, text) in texts {
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in
            [text.trim_end().into(), text.replace('\n', "\r").into_bytes(), marked.into_bytes(), little, big]
        {
            let module = whale::load(shop.write(name, bytes)).unwrap();
            let program = whale::Interpreter::new().compile(&module).unwrap();
            assert_eq!(program.call(whale::entry(&module).unwrap(), &[]).unwrap(), 42.into(), "{name}");
        }
    }
}

#[test]
fn a_fault_has_its_place() {
    let refuse = |format, text: &[u8]| {
        let sources = [Source::new("in", format, text)];
        let error = Loader::new().parse(&sources).and_then(|parsed| parsed.verify()).unwrap_err();
        let diagnostic = error.diagnostic().unwrap().clone();
        (diagnostic.place.unwrap().to_string(), diagnostic.json_path)
    };
    assert_eq!(
        refuse(Format::Json, b"{\n \"format_version\": 99}"),
        ("in:2:20".into(), Some("$.format_version".into()))
    );
    assert_eq!(refuse(Format::Wir, b"module {\n  \xff"), ("in:2:3".into(), None));
    assert_eq!(refuse(Format::C, b"int f(void) {\n  return x;\n}"), ("in:2:10".into(), None));
    let header = "module { format_version 8 semantics_version 1 target \"x86_64-whale-linux\" datalayout { ptr=64, endian=little }";
    let unverifiable = format!(
        "{header} declare @f0 \"f\": whale () -> i8, linkage internal fn @f0 \"f\"() -> i8, entry %b0 {{ %b0 \"b\":\n ret void }} }}"
    );
    assert_eq!(refuse(Format::Wir, unverifiable.as_bytes()), ("in:2:2".into(), None));
}

#[test]
fn inputs_that_cannot_be_read_are_refused() {
    assert_error(whale::load("absent.json"), "cannot read absent.json");
    assert_error(Loader::new().read_from("notes.txt", &b""[..]), "unknown format");
    assert_error(
        Loader::new().max_input(100).read_from("endless.wir", std::io::repeat(b' ')),
        "limit of 100 bytes",
    );
    let large = vec![b' '; 9 << 20];
    assert_error(Loader::new().read_from("large.json", &large[..]), "limit of 8388608 bytes");
    assert!(["large.c", "large.wir"].iter().all(|name| Loader::new().read_from(name, &large[..]).is_ok()));
}

#[test]
fn the_entry_is_chosen_by_rule() {
    let entry = |source| {
        let module = c(source);
        whale::entry(&module).map(|id| module.declarations[id].name.clone())
    };
    assert_eq!(entry("int f(void) { return 0; } int main(int n, char **v) { return n; }").unwrap(), "main");
    assert_eq!(entry("int only(int x) { return x; }").unwrap(), "only");
    assert_eq!(entry("int f(int x) { return x; } int g(void) { return 0; }").unwrap(), "g");
    assert_error(entry("int f(void) { return 0; } int g(void) { return 0; }"), "\"f\", \"g\"");
    assert_error(entry("int x;"), "defines no function");
}
