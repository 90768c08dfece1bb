//! Markdown, HTML and the drawn tree. Stored text stays text in them.

use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;
use shuvarie::formats::{self, Format};
use shuvarie::{
    Attachment, Note, Part, Prompt, Reasoning, Reply, Session, Summary, TitleSource, ToolCall, ToolResult, ToolStatus,
};

use crate::helpers::*;

const LIVE_TEXT: [&str; 18] = [
    "<script>alert(1)</script>",
    "</div></pre></title><img src=x onerror=alert(1)>",
    "\" onmouseover=\"alert(1)",
    "[click](javascript:alert(1))",
    "![x *y* [z](u)](https://example.invalid/x.png)",
    "[a][b]\n\n[b]: https://example.invalid",
    "<https://example.invalid>",
    "<!-- ",
    "```\"><b>\n",
    "~~~\n",
    "\\<b>\\\\<b>",
    "<div>\n`<i>`\n</div>\n",
    "\t<b>",
    "\u{1b}[?1049h\u{1b}]0;title\u{7}\u{1b}]52;c;aGk=\u{1b}\\\u{9b}2J\r&#27;",
    "\n\n",
    "`",
    "| a |\n|---|\n| ",
    "> - *",
];

/// A session with `text` in every place that can hold any.
pub fn filled_with(text: &str) -> Session {
    let mut session = store().create_session().unwrap();
    let mut prompt = Prompt::new(text);
    prompt.attachments =
        vec![Attachment::new(text, "image/png", vec![1]), Attachment::new(text, "image/svg+xml", vec![2])];
    let first = session.append(prompt).unwrap();
    let (mut reply, mut thought, mut call) =
        (Reply::from_text(text), Reasoning::default(), ToolCall::new("1", "tool", text));
    (thought.text, call.result) = (text.into(), ToolResult::new(ToolStatus::Error, text));
    call.result.change = Some(shuvarie::FileChange::new("file", text));
    call.result.details = Some(serde_json::json!({ "more": [text] }));
    reply.parts.extend([Part::Reasoning(thought), call.into()]);
    (reply.state, reply.cut_reason) = (shuvarie::ReplyState::Cut, Some(text.into()));
    session.append(reply).unwrap();
    session.append(Note::new(text, true)).unwrap();
    session.append(Summary::new(text, Some(first))).unwrap();
    session.set_label(first, Some(&format!("x{text}"))).unwrap();
    session.set_title(&format!("x{text}"), TitleSource::User).unwrap();
    session
}

fn live_texts() -> impl Iterator<Item = String> {
    let mut random = fastrand::Rng::with_seed(1);
    let mixed = (0..120).map(move |_| (0..4).map(|_| LIVE_TEXT[random.usize(..LIVE_TEXT.len())]).collect());
    LIVE_TEXT.map(str::to_owned).into_iter().chain(mixed)
}

fn has_controls(text: &str) -> bool {
    text.contains(|character: char| character.is_control() && !matches!(character, '\n' | '\t'))
}

fn ends_with_named_reply(text: &str) -> Session {
    let mut session = filled_with(text);
    let mut reply = Reply::from_text("The end");
    reply.model = Some(text.into());
    reply.parts.insert(0, ToolCall::new("", text, "").into());
    session.append(reply).unwrap();
    session
}

#[test]
fn stored_text_makes_no_link_or_html_in_markdown_and_swallows_nothing() {
    for text in live_texts() {
        let session = ends_with_named_reply(&text);
        let transcript = export(&session, Format::Markdown);
        for markdown in [&transcript, &formats::tree_markdown(&session).unwrap()] {
            let is_live = |event| {
                matches!(
                    event,
                    Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. } | Tag::Image { .. })
                )
            };
            assert!(!Parser::new(markdown).any(is_live) && !has_controls(markdown), "{text:?}\n{markdown}");
        }
        let events: Vec<_> = Parser::new(&transcript).collect();
        assert!(
            events.windows(2).any(|it| it == [Event::Start(Tag::Paragraph), Event::Text("The end".into())]),
            "{text:?}"
        );
    }
}

#[test]
fn stored_text_makes_no_element_or_attribute_of_its_own_in_html() {
    let tags = Regex::new(r"<[^>]*>").unwrap();
    let own = Regex::new(concat!(
        r#"^</?(article|section|main|nav|h[1-6]|small|mark|div|p|pre|code|details|summary|b|em|strong|del|br|hr|ul|ol|li|"#,
        r#"blockquote|table|thead|tbody|tr|th|td|a|img|button|header|body)"#,
        r##"( (id|class|alt|data-parent|style|aria-label|type)="[^"]*"| href="#n\w+"| src="data:image/png;base64,[^"]*"| hidden| /)*>$"##,
    ));
    let own = own.unwrap();
    for text in live_texts() {
        let page = export(&ends_with_named_reply(&text), Format::Html);
        let (head, body) = page.split_once("</head>").unwrap();
        assert!(head.contains("default-src 'none'") && head.matches("</title>").count() == 1 && !has_controls(&page));
        let body = body.rsplit_once("<script>").unwrap().0;
        tags.find_iter(body).for_each(|tag| assert!(own.is_match(tag.as_str()), "{text:?} made {}", tag.as_str()));
        assert_eq!(
            (body.matches("<article").count(), body.matches("<a ").count(), body.matches("<img").count()),
            (5, 5, 1)
        );
        for element in ["div", "pre", "em", "strong"] {
            assert_eq!(
                body.matches(&format!("<{element}")).count(),
                body.matches(&format!("</{element}>")).count(),
                "{text:?}"
            );
        }
    }
}

#[test]
fn a_snapshot_keeps_escape_codes_without_emitting_them() {
    let session = filled_with(LIVE_TEXT[13]);
    let snapshot = export(&session, Format::Json);
    assert!(!has_controls(&snapshot));
    assert_eq!(nodes(&read(snapshot)), nodes(&session));
}

#[test]
fn a_transcript_reads_as_the_active_path() {
    insta::assert_snapshot!(export(&read(fixture_text("pi.jsonl")), Format::Markdown));
}

#[test]
fn markdown_keeps_its_formatting_and_its_code() {
    let text = "**Bold** `a[0](<b>)` [site](https://example.invalid)\n\n```html\n<p>[a](b)</p>";
    let session = filled_with(text);
    let expected = "**Bold** `a[0](<b>)` [site]\\(https://example.invalid)\n\n```html\n<p>[a](b)</p>\n```\n";
    assert!(export(&session, Format::Markdown).contains(expected));
    assert!(
        export(&session, Format::Html)
            .contains("<strong>Bold</strong> <code>a[0](&lt;b&gt;)</code> [site](https://example.invalid)")
    );
}

#[test]
fn a_page_has_every_branch_and_shows_the_active_one() {
    let view = read(fixture_text("pi.jsonl"));
    let page = export(&view, Format::Html);
    for node in nodes(&view) {
        let tag = page.split_once(&format!("<article id=\"n{}\"", node.id)).unwrap().1.split_once('>').unwrap().0;
        assert_eq!(tag.ends_with("hidden"), !view.is_active(node.id).unwrap());
    }
}

#[test]
fn a_tree_is_indented_only_where_it_branches() {
    let mut session = store().create_session().unwrap();
    let mut ids = std::collections::HashMap::new();
    for (parent, text) in ["-a", "ab", "bc", "bd", "be", "af", "ag", "gh", "-i", "fj"].map(|edge| edge.split_at(1)) {
        session.set_leaf(ids.get(parent).copied()).unwrap();
        ids.insert(text, session.append(Prompt::new(text)).unwrap());
    }
    let outline = session.outline().unwrap();
    let rows = formats::tree_rows(&outline).into_iter();
    let rows = rows.map(|row| {
        format!(
            "{}{}{}",
            ".".repeat(row.indent),
            if row.starts_branch { "+" } else { "" },
            outline[row.index].preview()
        )
    });
    assert_eq!(rows.collect::<Vec<_>>(), [".+i", "a", ".+b", "..+c", "..+d", ".e", ".+g", ".h", "f", "j"]);
    assert_eq!(formats::tree_markdown(&session).unwrap().matches("**prompt**").count(), 3);
}

#[test]
fn a_format_follows_from_a_name() {
    let formats = ["a.MD", "a.b.html", "a.json", "a.txt", "md"].map(|name| Format::from_extension(name.as_ref()));
    assert_eq!(formats, [Some(Format::Markdown), Some(Format::Html), Some(Format::Json), None, None]);
}
