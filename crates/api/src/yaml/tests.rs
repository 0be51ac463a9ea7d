mod scanning;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::Step::{Index, Key};
use super::*;

fn values(bytes: impl AsRef<[u8]>) -> Vec<Value> {
    read(bytes.as_ref()).unwrap().into_iter().map(|document| document.value).collect()
}

fn refusal(bytes: impl AsRef<[u8]>) -> (Option<usize>, Cause) {
    let error = read(bytes.as_ref()).unwrap_err();
    (error.line, error.cause)
}

#[test]
fn scalars_have_kubectls_types() {
    let cases = [
        ("[yes, Y, on, TRUE, no, n, Off]", json!([true, true, true, true, false, false, false])),
        ("[0644, 0o17, 0x1F, 0b11, -010, +7, 1_000, 0]", json!([420, 15, 31, 3, -8, 7, 1000, 0])),
        ("[1.0, 1e3, 08, .5, -1.5e-1, 2.]", json!([1, 1000, 8, 0.5, -0.15, 2])),
        ("[18446744073709551615, -9223372036854775808]", json!([u64::MAX, i64::MIN])),
        ("[~, null, NULL]", json!([null, null, null])),
        ("[yEs, 1.2.3, 12:30, 2024-01-02, =, 0x]", json!(["yEs", "1.2.3", "12:30", "2024-01-02", "=", "0x"])),
        ("[1e999, -inf, nan, 500m, ++1, <<]", json!(["1e999", "-inf", "nan", "500m", "++1", "<<"])),
        ("['yes', \"0644\", '', '~']", json!(["yes", "0644", "", "~"])),
        ("[!!str 1, !!int '2', !!binary aGk=, !other 3]", json!(["1", 2, "hi", "3"])),
        ("{80: a, on: b, 1.5: c, '<<': d}", json!({"80": "a", "true": "b", "1.5": "c", "<<": "d"})),
        ("a: 1\na: 2\nb:", json!({"a": 2, "b": null})),
        ("a: |\n  no final newline", json!({"a": "no final newline"})),
    ];
    for (text, expected) in cases {
        assert_eq!(values(text), [expected], "{text}");
    }
    assert_eq!(refusal("a: 1\nb: -.inf"), (Some(2), Cause::NotFinite));
    assert_eq!(refusal("a: !!int x"), (Some(1), Cause::WrongTag));
}

#[test]
fn merges_apply_in_the_order_written() {
    let text = "- &a {k: 1, l: 1}\n- &b {l: 2, m: 2}\n- {<<: [*a, *b], k: 3}\n- {k: 3, <<: *a}\n- *b";
    let list = &values(text)[0];
    assert_eq!(list[2], json!({"k": 3, "l": 1, "m": 2}));
    assert_eq!(list[3], json!({"k": 1, "l": 1}));
    assert_eq!(list[4], list[1]);
    assert_eq!(refusal("<<: 1"), (Some(1), Cause::BadMerge));
    assert_eq!(refusal("a: &a [*a]"), (Some(1), Cause::UnknownAnchor));
}

#[test]
fn documents_know_their_lines_and_empty_ones_are_skipped() {
    let lines = |text: &str| read(text.as_bytes()).unwrap().iter().map(|document| document.line).collect::<Vec<_>>();
    assert_eq!(lines("# head\n---\n\na: 1\n---\n# nothing\n---\n---\nb: 2\n...\n"), [4, 9]);
    assert_eq!(lines("\n{\n\t\"a\": 1\n}\n\n{\"b\": 2}{\"c\": 3}\n"), [2, 6, 6]);
    assert_eq!(lines("{\"a\": 1}\n---\n{b: 2}"), [1, 3]);
    assert!(lines("").is_empty() && lines("# only a comment").is_empty());
    assert_eq!(values("{\"a\": 2.0}"), [json!({"a": 2})]);
}

#[test]
fn a_path_leads_to_its_line_or_the_nearest() {
    let text = "é: 1\n---\n# note\nkind: a\nspec:\n  gone: 1\nspec:\n  ports:\n  - 80\n  - name: kind\n    on: 1\n";
    let document = &read(text.as_bytes()).unwrap()[1];
    assert_eq!(document.line_of(&[]), 4);
    assert_eq!(document.line_of(&[Key("kind")]), 4);
    assert_eq!(document.line_of(&[Key("spec"), Key("ports"), Index(0)]), 9);
    assert_eq!(document.line_of(&[Key("spec"), Key("ports"), Index(1), Key("true")]), 11);
    assert_eq!(document.line_of(&[Key("spec"), Key("ports"), Index(2)]), 8);
    assert_eq!(document.line_of(&[Key("spec"), Key("gone")]), 7);

    let indented = &read(b"# note\n  a: 1\n  b: 2\n").unwrap()[0];
    assert_eq!(indented.line_of(&[Key("b")]), 3);
    let json = &read(b"{}\n{\n\t\"a\":\t[\n\t\t1,\n\t\t{\"b\":2}\n\t]\n}").unwrap()[1];
    assert_eq!(json.line_of(&[Key("a"), Index(1), Key("b")]), 5);
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    let clean = "a: é # note\nb: |\n  one\n  two\n---\nc: 1\n";
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let marked = format!("\u{feff}{clean}");
    let saved = [
        marked.replace("---\n", "---\n\u{feff}").into_bytes(),
        marked.replace("---\n", "\u{feff}---\n").into_bytes(),
        utf16(&marked.replace('\n', "\r\n"), u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(clean, u16::to_le_bytes),
        utf16(clean, u16::to_be_bytes),
        clean.replace('\n', "\r").into_bytes(),
        format!("{clean}\u{1a}\r\n").into_bytes(),
        format!("{clean}\0\0\0").into_bytes(),
        [clean.as_bytes(), b"# caf\xe9 \x93quoted\x94\n"].concat(),
    ];
    for bytes in saved {
        assert_eq!(values(&bytes), [json!({"a": "é", "b": "one\ntwo\n"}), json!({"c": 1})], "{bytes:?}");
        assert_eq!(read(&bytes).unwrap()[1].line, 6);
    }
}

#[test]
fn what_would_be_misread_is_refused() {
    assert_eq!(refusal(b"a: 1\nb: caf\xe9"), (Some(2), Cause::Undecodable));
    assert_eq!(refusal(b"{\"b\": \"caf\xe9\"}"), (Some(1), Cause::Undecodable));
    assert_eq!(refusal("a: 1\n\0\nb: 2"), (None, Cause::NotText));
    assert_eq!(refusal("a:\n\u{a0}\u{a0}b: 1"), (Some(2), Cause::NoBreakSpace));
    assert_eq!(refusal("a: 1\nb:\u{a0}2\nc: 3"), (Some(2), Cause::NoBreakSpace));
    assert_eq!(refusal("a:\n  b:\u{a0}2"), (Some(2), Cause::NoBreakSpace));
    assert_eq!(values("a: Note:\u{a0}prose"), [json!({"a": "Note:\u{a0}prose"})]);
    assert_eq!(refusal("```yaml\na: 1\n```"), (Some(1), Cause::CodeFence));
    assert!(matches!(refusal("{\n// note\n\"a\": 1\n}"), (Some(2), Cause::Json(_))));
    assert!(matches!(refusal("{\"a\": 1}\n{\"a\": 1}\n{\"a\" 1}"), (Some(3), Cause::Json(_))));
}

#[test]
fn unrendered_templates_are_named() {
    for text in [
        "a: 1\nname: {{ .Values.name }}\n",
        "a: 1\nname: {{ include \"name\" . }}-web\n",
        "a: 1\n{{- if .Values.on }}\nb: 2\n{{- end }}\n",
        "labels:\n  {{- toYaml .Values.labels | nindent 2 }}\n",
        "a: 1\n{% if on %}\nb: 2\n",
    ] {
        assert_eq!(refusal(text), (Some(2), Cause::Template), "{text}");
    }
    assert_eq!(refusal("{{- if .Values.on }}\na: 1\n"), (Some(1), Cause::Template));
    assert_eq!(values("a: Pod {{ $labels.pod }}"), [json!({"a": "Pod {{ $labels.pod }}"})]);
    assert!(matches!(refusal("a: '{{ b }}'\n  c: 1"), (Some(2), Cause::Yaml { .. })));
}

#[test]
fn errors_quote_nothing() {
    for text in
        ["a: 'hunter2", "a: *hunter2", "a: hunter2: b", "a: @hunter2", "{\"a\": \"hunter2\" 1}", "a: !h!unter2 b"]
    {
        let error = read(text.as_bytes()).unwrap_err();
        let shown = format!("{error} {error:?}");
        assert!(!shown.contains("unter2") && !shown.contains('@'), "{shown}");
    }
    assert!(!format!("{:?}", read(b"a: hunter2")).contains("hunter2"));
}

#[test]
fn limits_hold_on_a_small_stack() {
    let check = || {
        let nested = |open: &str, close: &str, depth: usize| format!("{}1{}", open.repeat(depth), close.repeat(depth));
        for (open, close) in [("[", "]"), ("{\"a\":", "}"), ("- ", "")] {
            let deepest = values(nested(open, close, MAX_DEPTH));
            assert_eq!(values(write(&deepest[0]).unwrap()), deepest);
            assert_eq!(refusal(nested(open, close, MAX_DEPTH + 1)).1, Cause::TooDeep);
            assert_eq!(refusal(nested(open, close, 100_000)).1, Cause::TooDeep);
        }
        let chain = |levels: usize, width: usize| {
            let level = |n: usize| format!("- &a{} [{}]\n", n + 1, format!("*a{n},").repeat(width));
            format!("- &a0 x\n{}", (0..levels).map(level).collect::<String>())
        };
        assert_eq!(refusal(chain(MAX_DEPTH, 1)).1, Cause::TooDeep);
        assert_eq!(refusal(chain(12, 9)).1, Cause::TooManyAliases);
        assert_eq!(refusal(vec![b' '; MAX_BYTES + 1]).1, Cause::TooLarge);
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn indentation_cannot_grow_a_file_past_what_is_read() {
    let deep =
        (0..MAX_DEPTH).fold(json!("a\n".repeat(MAX_BYTES / MAX_DEPTH / 2)), |inner, _| Value::Array(vec![inner]));
    assert_eq!(write(&deep).map(|text| text.len()), Err(Cause::TooLargeToWrite.into()));
}

#[test]
fn writing_quotes_whatever_could_change_type() {
    let value = json!({
        "empty": [{}, [], null],
        "list": [{"a": 1, "b": [[true, "plain text"]]}],
        "on": ["yes", "0644", "1.0", "=", "~", "1e3", "12:30", "2024-01-02", "<<", ""],
        "text": "one\n\n  two\n",
    });
    let expected = r#"empty:
- {}
- []
- null
list:
- a: 1
  b:
  - - true
    - plain text
"on":
- "yes"
- "0644"
- "1.0"
- "="
- "~"
- "1e3"
- "12:30"
- "2024-01-02"
- "<<"
- ""
text: |
  one

    two
"#;
    assert_eq!(write(&value).unwrap(), expected);
    let long = json!({"word ".repeat(300): {"a": "word ".repeat(300)}});
    assert_eq!(values(write(&long).unwrap()), [long]);
}

fn any_value() -> impl Strategy<Value = Value> {
    let text = || prop_oneof!["[ayn01.e:#<'\"\\\\ \t\n\r\u{85}\u{a0}\u{feff}-]{0,8}", "a[a#: \t\n-]{0,8}", ".{0,8}"];
    let leaf = prop_oneof![
        6 => text().prop_map(Value::from),
        1 => any::<Option<bool>>().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => any::<f64>().prop_map(scalar::number),
    ];
    leaf.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(500) })]

    #[test]
    fn what_is_written_reads_back(value in any_value()) {
        let value = json!({"root": value});
        prop_assert_eq!(values(write(&value).unwrap()), [value]);
    }

    #[test]
    fn no_text_causes_a_panic(text in "([a1é:,&*!|>?#%'\"{}\\[\\] \t\n\r\u{feff}\u{1a}-]|: |- |<<|---\n){0,24}") {
        for document in read(text.as_bytes()).unwrap_or_default() {
            prop_assert!(document.line_of(&[Key("a"), Index(0)]) >= document.line);
        }
    }
}

#[test]
fn the_sample_payload_reads_and_survives_writing() {
    let Some(corpus) = std::env::var_os("GARBOARD_CORPUS") else {
        return eprintln!("skipped: GARBOARD_CORPUS is not set");
    };
    let folder = std::path::Path::new(&corpus).join("samples/payload/release-manifests");
    let mut crds = 0;
    for file in std::fs::read_dir(folder).unwrap() {
        let path = file.unwrap().path();
        for value in values(std::fs::read(&path).unwrap()) {
            assert!(value["kind"].is_string(), "{path:?}");
            crds += usize::from(value["kind"] == "CustomResourceDefinition");
            assert!(values(write(&value).unwrap()) == [value], "{path:?}");
        }
    }
    assert!(crds > 50);
}
