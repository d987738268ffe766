use std::process::Command;

use fastrand::Rng;
use serde_json::json;

use crate::Secrets;

const TOKEN: &str = "dummy/tök+en \"1\"&~?>>>";
const KEY: &str =
    "-----BEGIN DUMMY KEY-----\nZmlyc3QgbGluZSBvZiB0aGUga2V5IGdvZXMgaGVyZQ\nc2Vjb25kIGxpbmU\n-----END DUMMY KEY-----";

fn secrets() -> Secrets {
    Secrets::new(&[("TOKEN", TOKEN), ("KEY", KEY)].map(|(name, value)| (name.into(), value.into())).into()).unwrap()
}

/// What a shell command prints, given both secrets.
fn printed_by(command: &str) -> String {
    let output = Command::new("sh").args(["-c", command]).envs([("TOKEN", TOKEN), ("KEY", KEY)]).output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

fn in_pieces(secrets: &Secrets, text: &[u8], mut piece_length: impl FnMut() -> usize) -> Vec<u8> {
    let (mut masker, mut shown, mut rest) = (secrets.masker(), Vec::new(), text);
    while !rest.is_empty() {
        let piece = rest.split_off(..piece_length().min(rest.len())).unwrap();
        shown.extend_from_slice(&masker.push(piece));
    }
    [shown, masker.finish()].concat()
}

#[test]
fn each_common_encoding_is_masked_whole() {
    let encodings = [
        TOKEN,
        "dummy%2Ft%C3%B6k%2Ben%20%221%22%26~%3F%3E%3E%3E",
        "dummy%2ft%c3%b6k%2ben+%221%22%26~%3f%3e%3e%3e",
        "dummy/t%C3%B6k%2Ben%20%221%22%26~%3F%3E%3E%3E",
        r#"dummy/tök+en \"1\"&~?>>>"#,
        r#"dummy\/t\u00f6k+en \"1\"&~?>>>"#,
        r#"dummy/tök+en \"1\"\u0026~?\u003e\u003e\u003e"#,
        &printed_by(r#"printf %s "$TOKEN" | base64"#),
        &printed_by(r#"echo "$TOKEN" | base64 | tr +/ -_"#),
        &printed_by(r#"echo "$TOKEN" | base64 | sed 's/+/%2B/g; s/\//%2F/g; s/=/%3D/g'"#),
        &printed_by(r#"echo "$KEY" | base64"#),
        &printed_by(r#"printf %s "$TOKEN" | od -An -tx1 | tr -d ' \n'"#),
        &KEY.replace('\n', "\\n"),
        KEY,
    ];
    for encoded in encodings {
        assert_eq!(secrets().mask(&format!("<{}>", encoded.trim())), "<***>", "{encoded}");
    }
}

#[test]
fn base64_is_masked_at_any_offset_and_across_wrapped_lines() {
    let secrets = secrets();
    for offset in 0..60 {
        let encoded = printed_by(&format!(r#"printf '%{offset}s%s and more' '' "$TOKEN" | base64"#));
        let hidden = encoded.len() + "***".len() - secrets.mask(&encoded).len();
        assert!(hidden >= TOKEN.len() * 4 / 3 - 1, "{encoded}");
        assert_eq!(secrets.names_in(encoded.replace('\n', "\r\n").as_bytes()), ["TOKEN"].into());
    }
}

#[test]
fn the_lines_of_a_secret_are_masked_whatever_stands_between_them() {
    let prefixed = printed_by(r#"echo "$KEY" | sed 's/^/> /; s/$/\r/'"#);
    assert_eq!(secrets().mask(&prefixed), "> ***\r\n".repeat(4));
}

#[test]
fn a_stream_is_masked_the_same_wherever_it_is_cut() {
    let secrets = secrets();
    let wrapped = printed_by(r#"printf '%50s%s%s' '' "$TOKEN" "$KEY" | base64"#);
    let parts = [TOKEN, KEY, &wrapped, &wrapped.replace('\n', "\r\n"), &TOKEN[..7], &KEY[..40], "\n", "plain text "];
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let text: String = (0..6).filter_map(|_| random.choice(parts)).collect();
        let longest_piece = 1 << (seed % 8);
        let shown = in_pieces(&secrets, text.as_bytes(), || random.usize(1..=longest_piece));
        assert_eq!(String::from_utf8_lossy(&shown), secrets.mask(&text), "seed {seed}");
    }
}

#[test]
fn a_finished_line_is_not_held_back() {
    assert_eq!(&*secrets().masker().push(b"started\nnow dummy/"), b"started\nnow ");
}

#[test]
fn a_secret_that_overlaps_itself_needs_no_memory() {
    let secrets = Secrets::new(&[("A".into(), "aaaaaa".into())].into()).unwrap();
    let mut masker = secrets.masker();
    let shown: Vec<u8> = (0..100).flat_map(|_| masker.push(&[b'a'; 100]).into_owned()).collect();
    assert_eq!((&shown[..], masker.buffer.len() < 100), (&b"***"[..], true));
}

#[test]
fn json_inside_a_line_of_json_is_masked_and_the_line_stays_json() {
    let line = json!({ "result": json!({ "key": KEY }).to_string(), TOKEN: 1 }).to_string();
    let masked: serde_json::Value = serde_json::from_slice(&secrets().mask_line(line.as_bytes())).unwrap();
    assert_eq!(masked, json!({ "result": r#"{"key":"***"}"#, "***": 1 }));
}

#[test]
fn a_file_is_refused_for_a_secret_at_any_offset_and_not_for_a_common_line() {
    let secrets = secrets();
    let across_two_reads = [vec![b' '; (1 << 20) - 3], TOKEN.into()].concat();
    assert_eq!(secrets.names_in_file(&across_two_reads[..]).unwrap(), ["TOKEN"].into());
    assert_eq!(secrets.names_in(KEY.replace('\n', "\n    ").as_bytes()), ["KEY"].into());
    assert_eq!(secrets.names_in(b"if line == '-----BEGIN DUMMY KEY-----':"), [].into());
}

#[test]
fn a_secret_that_is_a_file_is_found_in_another_layout_and_by_its_credentials() {
    let account = json!({ "type": "service_account", "token_uri": "https://login.test/token", "token": "tok_0a1b2c" });
    let files = [
        ("JSON", format!("{account:#}")),
        ("INI", "user=bob\npassword = hunter2hunter2".into()),
        ("PLAIN", "a b\nc d\ne f".into()),
    ];
    let secrets = Secrets::new(&files.map(|(name, value)| (name.into(), value)).into()).unwrap();
    for (text, name) in
        [("Bearer tok_0a1b2c", "JSON"), ("password: hunter2hunter2", "INI"), ("  a b\n  c d\n  e f", "PLAIN")]
    {
        assert_eq!(secrets.names_in(text.as_bytes()), [name].into());
    }
    assert_eq!(secrets.mask(&format!("{account} tok_0a1b2c")), "*** ***");
    assert_eq!(secrets.names_in(br#"{ "type": "service_account", "url": "https://login.test/token" }"#), [].into());
}
