//! `redact` masks the usual shapes of secrets wherever they stand. Each one here is put together from pieces, so
//! that no scanner takes this file for a leak.

use serde_json::{Value, json};
use shuvarie::formats::{self, ExportOptions, Format};
use shuvarie::{Attachment, Note, Part, Prompt, Reply, SessionView, ToolCall, ToolResult, ToolStatus};

use crate::helpers::*;
use crate::sharing::filled_with;

const SECRET: &str = "Zq7Xw2Kp9Lm4Rt6Vb8Nc3Hd5Jf1Gs0YaUe";

pub fn redacted(view: &SessionView, format: Format) -> (String, u64) {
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
        session.place_writer().write(&place).unwrap();
        for format in [Format::Json, Format::Markdown, Format::Html] {
            let (out, count) = redacted(&session, format);
            assert!(!out.contains(&SECRET[..4]) && count > 10, "{format:?}");
            assert!(export(&session, format).contains(SECRET));
        }
    }
}

#[test]
fn a_secret_files_text_is_masked_however_an_agent_came_by_it() {
    const VALUE: &str = "correcthorse";
    let patch = format!("*** Begin Patch\n*** Add File: api/.env\n+WORD={VALUE}\n*** End Patch");
    let calls = [
        json!({ "command": format!("cat > .env <<END\nWORD={VALUE}\nEND") }).to_string(),
        json!({ "command": ["bash", "-lc", "cat .env"] }).to_string(),
        json!({ "file_path": ".env", "edits": [{ "old_string": "a", "new_string": VALUE }] }).to_string(),
        json!({ "absolute_path": "/srv/.env" }).to_string(),
        json!({ "input": patch }).to_string(),
        patch,
    ];
    let mut session = store().create_session().unwrap();
    session.append(Prompt::new("Set it up")).unwrap();
    for arguments in calls {
        let (mut call, mut reply) = (ToolCall::new("call", "tool", arguments), Reply::default());
        call.result = ToolResult::new(ToolStatus::Ok, VALUE);
        call.result.details = Some(json!({ "before": VALUE }));
        reply.parts.push(Part::Call(call.into()));
        session.append(reply).unwrap();
    }
    let notes = [
        "/srv/.env:\n§",
        "$ cat .env\n§",
        "$$ echo WORD=§ >> .env",
        "<bash-input>cat .env</bash-input>",
        "<bash-stdout>§</bash-stdout>",
        "<bash-input>ls</bash-input>",
        "<bash-stdout>harmless.txt</bash-stdout>",
    ];
    for note in notes {
        session.append(Note::new(note.replace('§', VALUE), true)).unwrap();
    }
    let mut two_lines = Note::new(format!("$ cd api\ncat .env\n{VALUE}"), true);
    two_lines.details = Some(json!({ "command": "cd api\ncat .env" }));
    session.append(two_lines).unwrap();
    for format in [Format::Json, Format::Markdown, Format::Html] {
        let (text, _) = redacted(&session, format);
        assert!(!text.contains(VALUE) && text.contains("cat .env") && text.contains("harmless.txt"), "{text}");
    }
}

#[test]
fn a_title_is_cut_from_the_masked_prompt() {
    for padding in 30..70 {
        let mut session = store().create_session().unwrap();
        let first =
            session.append(Prompt::new(format!("{} postgres://admin:{SECRET}@db/app", "x".repeat(padding)))).unwrap();
        session.delete_node(first).unwrap();
        assert!(!redacted(&session, Format::Markdown).0.contains(&SECRET[..2]), "{padding}");
    }
}

#[test]
fn attachments_are_masked_if_they_are_text_and_counted_if_not() {
    let mut session = store().create_session().unwrap();
    let mut prompt = Prompt::new("Look");
    prompt.attachments.push(Attachment::new("deploy.sh", "text/plain", format!("TOKEN={SECRET}").into_bytes()));
    prompt.attachments.push(Attachment::new("shot.png", "image/png", b"\x89PNG\0".to_vec()));
    session.append(prompt).unwrap();
    let mut options = ExportOptions::default();
    options.redact = true;
    let mut snapshot = Vec::new();
    assert_eq!(formats::export(&session, &mut snapshot, &options).unwrap().uninspected, 1);
    let copy = read(snapshot);
    let bytes = copy.store().attachment(nodes(&copy)[0].content.attachments()[0]).unwrap();
    assert_eq!(bytes.unwrap(), b"TOKEN=[REDACTED]");
}

/// Where secrets stand in code, configuration and logs. `§` is the secret.
const SETTINGS: [&str; 52] = [
    r#"const API_KEY: &str = "§";"#,
    r#"let secret = String::from("§");"#,
    r#"static TOKEN: &'static str = "§";"#,
    r#"password: str = "§""#,
    r#"os.environ["API_KEY"] = '§'"#,
    r#"client = Client(api_key="§", timeout=30)"#,
    r#"headers = {'Authorization': 'Token §'}"#,
    r#"token := "§""#,
    r#"var dbPassword string = "§""#,
    r#"os.Setenv("GITHUB_TOKEN", "§")"#,
    r#"req.Header.Set("Authorization", "Basic §")"#,
    "const accessToken = `§`;",
    r#"private readonly apiKey: string | undefined = '§';"#,
    r#"private static final String CLIENT_SECRET = "§";"#,
    r#"val password: String? = "§""#,
    r#"char password[] = "§";"#,
    r#"#define API_TOKEN "§""#,
    r#"'password' => '§',"#,
    r#"define('DB_PASSWORD', '§');"#,
    r#":secret_key_base => "§""#,
    "export AWS_SECRET_ACCESS_KEY=§",
    "TOKEN=12345:§",
    "password\t= §",
    r#"password="ab(§)""#,
    "API_TOKEN ?= §",
    "ENV NPM_TOKEN §",
    "mysql --password § shop",
    "deploy --token=§ --region eu",
    "  POSTGRES_PASSWORD: §",
    "spring.datasource.password=§",
    "machine example.org login me password §",
    "<password>§</password>",
    r#"<add key="ApiKey" value="§" />"#,
    "Server=db;User Id=sa;Pwd=§;",
    r#"{"client_secret": "§"}"#,
    r#"{"Authorization": "Basic §"}"#,
    "> Authorization: §",
    "Authorization: ApiKey §",
    r#"curl -H "X-Api-Key: §" https://example.org"#,
    "GET /v1/items?access_token=§ HTTP/1.1",
    "level=error msg=refused dsn=postgres://app:p@§@db:5432/shop",
    "origin https://§@example.org/a.git (fetch)",
    "GET /next?to=key%3Dsk-proj-§",
    "\"-----BEGIN PRIVATE KEY-----\\n\" +\n\"§\\n\" +\n\"-----END PRIVATE KEY-----\"",
    "id.pem:1:-----BEGIN OPENSSH PRIVATE KEY-----\nid.pem-2-§\n",
    "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n\n§\n-----END RSA PRIVATE KEY-----",
    // The rest have no shape that is known.
    "mysql -uroot -p§",
    "curl -u admin:§ https://example.org",
    "Cookie: session=§",
    "- name: DB_PASSWORD\n  value: §",
    r#"connect("db", "admin", "§")"#,
    "the key is §, keep it safe",
];
const WITH_A_SHAPE: usize = 46;

/// The figures in docs/formats.md. `--nocapture` prints them.
#[test]
fn made_up_secrets_in_code_and_logs() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut secrets = Vec::new();
    let mut session = store().create_session().unwrap();
    for round in 0..20 {
        for (index, setting) in SETTINGS.iter().enumerate() {
            let secret: String = match round % 3 {
                0 => (0..32).map(|_| random.digit(16)).collect(),
                1 => (0..random.usize(20..60)).map(|_| random.alphanumeric()).collect(),
                _ => uuid::Builder::from_random_bytes(random.u128(..).to_le_bytes())
                    .into_uuid()
                    .simple()
                    .to_string()
                    .to_uppercase(),
            };
            let text = format!("fn main() {{}}\n{}\nexit status 1", setting.replace('§', &secret));
            let text = if round % 2 == 0 { text } else { json!({ "output": text }).to_string() };
            session.append(Prompt::new(text)).unwrap();
            secrets.push((index, secret));
        }
    }
    let (out, _) = redacted(&session, Format::Json);
    let missed: Vec<usize> =
        secrets.iter().filter(|(_, secret)| out.contains(&secret[4..16])).map(|(index, _)| *index).collect();
    let promised: Vec<&str> =
        missed.iter().filter(|index| **index < WITH_A_SHAPE).map(|index| SETTINGS[*index]).collect();
    println!(
        "{} of {} masked; {} missed in a listed shape",
        secrets.len() - missed.len(),
        secrets.len(),
        promised.len()
    );
    assert_eq!(promised, [""; 0]);
}
