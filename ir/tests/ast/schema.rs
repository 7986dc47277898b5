//! `docs/ast.schema.json` agrees with the programs that we ship and with the decoder.

use boon::{Compiler, Schemas};
use ir::lower_ast::interchange::{decode, encode};

use crate::json::*;

/// Gives the schema's complaint about a text, if it has one.
fn validator() -> impl Fn(&str) -> Result<(), String> {
    let schema = serde_json::from_str(&std::fs::read_to_string("../docs/ast.schema.json").unwrap()).unwrap();
    let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
    compiler.add_resource("urn:whale:ast", schema).unwrap();
    let root = compiler.compile("urn:whale:ast", &mut schemas).unwrap();
    move |text| {
        schemas.validate(&serde_json::from_str(text).unwrap(), root).map_err(|error| format!("{error:#}"))
    }
}

fn programs_in_the_manual() -> Vec<String> {
    let page = std::fs::read_to_string("../docs/ast.md").unwrap();
    let block = |rest: &str| Some(rest.split_once('\n')?.1.split_once("```")?.0.to_owned());
    let programs: Vec<_> = page.split("```json").skip(1).filter_map(block).collect();
    assert!(!programs.is_empty());
    programs
}

#[test]
fn the_examples_fit_as_written_and_as_encoded() {
    let validate = validator();
    for source in samples().into_iter().chain(programs_in_the_manual()) {
        for text in [encode(&decode(&source).unwrap()).unwrap(), source] {
            validate(&text).unwrap_or_else(|complaint| panic!("{complaint}\n{text}"));
        }
    }
}

#[test]
fn the_schema_refuses_the_shapes_that_the_decoder_refuses() {
    let validate = validator();
    let good = evaluating(I32, binary(X, "Add", int(1)));
    validate(&good).unwrap();
    for (from, to) in [
        (r#""format_version":5"#, r#""format_version":6"#),
        (r#""globals":[],"#, ""),
        (r#""op":"#, r#""extra":0,"op":"#),
        ("Add", "Plus"),
        (r#""bits":32"#, r#""bits":24"#),
        (r#""value":"1""#, r#""value":1"#),
        (I32, r#"{"Int":[32,true]}"#),
    ] {
        let bad = good.replace(from, to);
        assert!(validate(&bad).is_err() && decode(&bad).is_err(), "{bad}");
    }
}
