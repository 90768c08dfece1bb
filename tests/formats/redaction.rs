//! `redact` masks the usual shapes of secrets wherever they stand. Each one here is put together from pieces, so
//! that no scanner takes this file for a leak.

use serde_json::{Value, json};
use shuvarie::formats::{self, ExportOptions, Format};
use shuvarie::{Prompt, SessionView};

use crate::helpers::*;
use crate::sharing::filled_with;

const SECRET: &str = "Zq7Xw2Kp9Lm4Rt6Vb8Nc3Hd5Jf1Gs0YaUe";

fn redacted(view: &SessionView, format: Format) -> (String, u64) {
    let (mut options, mut out) = (ExportOptions::default(), Vec::new());
    (options.format, options.redact) = (format, true);
    let count = formats::export(view, &mut out, &options).unwrap().redacted;
    (String::from_utf8(out).unwrap(), count)
}

/// `text` as a redacted prompt, and how many secrets it had.
fn masked(text: &str) -> (String, u64) {
    let mut session = store().create_session().unwrap();
    session.append(Prompt::new("Title")).unwrap();
    session.append(Prompt::new(text)).unwrap();
    let (snapshot, count) = redacted(&session, Format::Json);
    (nodes(&read(snapshot))[1].content.text().into_owned(), count)
}

#[test]
fn each_shape_is_masked_once_in_plain_text_and_inside_json() {
    let shapes = [
        "sk-ant-api03-@",
        "sk-proj-@",
        "ghp_@",
        "github_pat_@",
        "glpat-@",
        "xoxb-@",
        "AIza@",
        "hf_@",
        "npm_@",
        "sk_live_@",
        "eyJ@.eyJ@.@",
        "Authorization: Bearer @",
        "postgres://me:@%host/db",
        "OPENAI_API_KEY=sk-@",
        "DB_PASSWORD=@",
        "DB_PASSWORD=Pa$$&?@",
        "\x1b[32mghp_@\x1b[0m",
        "\x1b[01;31m\x1b[Kghp_\x1b[m\x1b[K@",
        "\x1b[1mTOKEN\x1b(B\x1b[m=\x1b[32m@",
        "\"client_secret\": \"@\"",
        "aws_secret_access_key = @",
        "https://hooks.slack.com/services/@",
        "-----BEGIN RSA PRIVATE KEY-----\n@\n@\n-----END RSA PRIVATE KEY-----",
        "-----BEGIN PRIVATE KEY-----\n@\n@",
    ];
    let aws = format!("AKIA{}", SECRET[..16].to_uppercase());
    for text in shapes.map(|shape| shape.replace('@', SECRET).replace('%', "@")).into_iter().chain([aws]) {
        let text = format!("before\n{text}\nafter");
        for text in [json!({ "content": text }).to_string(), text] {
            let (masked, count) = masked(&text);
            assert!(
                !masked.to_uppercase().contains(&SECRET[..8].to_uppercase()) && masked.contains("after"),
                "{masked}"
            );
            assert_eq!(count, 1, "{text}");
            assert_eq!(serde_json::from_str::<Value>(&masked).is_ok(), text.starts_with('{'));
        }
    }
}

#[test]
fn code_and_prose_are_left_alone() {
    let text = "let token = next_token(); max_tokens: 40960000 task-list-with-many-words-in-it password = input \
                https://host:8080/a@b 0123456789abcdef0123456789abcdef01234567 the bearer of bad news";
    assert_eq!(masked(text), (text.to_owned(), 0));
}

#[test]
fn no_part_of_a_secret_is_left_anywhere_in_any_format() {
    for padding in [0, 66] {
        let text = format!("{} ghp_{SECRET}", "x".repeat(padding));
        let mut session = filled_with(&text);
        session
            .set_title(&format!("{} ghp_{}…", "x".repeat(padding), &SECRET[..8]), shuvarie::TitleSource::User)
            .unwrap();
        session.set_options(Some(&json!({ "extra": { "api_key": SECRET } }))).unwrap();
        session.set_meta(Some(&json!(text))).unwrap();
        let mut place = session.place().unwrap();
        place.draft = text;
        session.set_place(&place).unwrap();
        for format in [Format::Json, Format::Markdown, Format::Html] {
            let (out, count) = redacted(&session, format);
            assert!(!out.contains(&SECRET[..4]) && count > 10, "{format:?}");
            assert!(export(&session, format).contains(SECRET));
        }
    }
}
