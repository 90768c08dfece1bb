//! Images, PDFs and text files in prompts and results.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{ImageFormat, RgbImage};
use serde_json::json;

use crate::support::{Protocol, Sandbox, Scripted, Server};

fn encoded(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    RgbImage::from_pixel(width, height, [200, 30, 30].into()).write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

pub fn png(width: u32, height: u32) -> Vec<u8> {
    encoded(width, height, ImageFormat::Png)
}

fn pdf(words: &str) -> Vec<u8> {
    let stream = format!("BT /F1 12 Tf 72 720 Td ({words}) Tj ET");
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>".to_owned(),
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R /Resources << /Font << /F1 5 0 R >> >> >>".to_owned(),
        format!("<< /Length {} >>\nstream\n{stream}\nendstream", stream.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>".to_owned(),
    ];
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), "xref\n0 6\n0000000000 65535 f \n".to_owned());
    for (index, object) in objects.iter().enumerate() {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{} 0 obj\n{object}\nendobj\n", index + 1);
    }
    format!("{file}{table}trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", file.len()).into_bytes()
}

#[test]
fn each_kind_of_image_reaches_each_provider() {
    let formats = [
        ("a.png", ImageFormat::Png),
        ("b c.JPG", ImageFormat::Jpeg),
        ("d.gif", ImageFormat::Gif),
        ("e.webp", ImageFormat::WebP),
    ];
    for protocol in Protocol::ALL {
        let server = Server::start();
        let sandbox = Sandbox::connected(&server, protocol);
        formats.iter().for_each(|(name, format)| drop(sandbox.write(name, encoded(8, 8, *format))));
        server.script([Scripted::calls("read_file", json!({ "path": "e.webp" })).call("list_dir", json!({}))]);
        sandbox.ok(&["run", r#"compare @a.png, @"b c.JPG" and @d.gif."#]);
        for (_, format) in formats {
            assert!(
                server.last().text.contains(&BASE64_STANDARD.encode(encoded(8, 8, format))),
                "{format:?} over {protocol:?}"
            );
        }
    }
}

#[test]
fn a_large_image_is_resized_and_travels_in_an_export() {
    let server = Server::start();
    let (here, there) =
        (Sandbox::connected(&server, Protocol::Anthropic), Sandbox::connected(&server, Protocol::Anthropic));
    here.write("wide.png", png(3136, 20));
    here.ok(&["run", "@wide.png"]);
    there.write("session.json", here.ok(&["export", "-"]).stdout);
    there.ok(&["import", "session.json"]);
    there.ok(&["-c", "run", "again"]);
    let data = server.last().body["messages"][0]["content"][0]["source"]["data"].as_str().unwrap().to_owned();
    let sent = image::load_from_memory(&BASE64_STANDARD.decode(data).unwrap()).unwrap();
    assert_eq!((sent.width(), sent.height()), (1568, 10));
}

#[test]
fn a_pdf_goes_as_a_document_or_as_its_text() {
    for (protocol, as_document) in [(Protocol::Anthropic, true), (Protocol::Google, true), (Protocol::OpenAi, false)] {
        let server = Server::start();
        let sandbox = Sandbox::connected(&server, protocol);
        sandbox.write("paper.pdf", pdf("Quinces keep"));
        sandbox.ok(&["run", "read @paper.pdf"]);
        let sent = server.last().text;
        assert_eq!((sent.contains("application/pdf"), sent.contains("Quinces keep")), (as_document, !as_document));
    }
}

#[test]
fn a_bad_file_is_refused_before_anything_is_stored() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    let mut bomb = encoded(1, 1, ImageFormat::Gif);
    bomb[6..10].fill(0xFF);
    sandbox.write("bomb.gif", bomb);
    sandbox.write("torn.png", &png(64, 64)[..70]);
    sandbox.write("torn.pdf", &pdf("x")[..60]);
    std::fs::File::create(sandbox.work.join("huge.jpg")).unwrap().set_len(33 << 20).unwrap();
    let causes = [
        ("bomb.gif", "pixels"),
        ("torn.png", "not a sound"),
        ("torn.pdf", "damaged"),
        ("huge.jpg", "32 MiB"),
        ("absent.png", "No such file"),
    ];
    for (name, cause) in causes {
        sandbox.fails(&["run", &format!("see @{name}")], 1, &[name, cause]);
    }
    assert!(server.requests().is_empty() && !sandbox.work.join(".shuvarie").exists());

    server.script([Scripted::calls("read_file", json!({ "path": "torn.png" }))]);
    sandbox.ok(&["run", "ask @someone"]);
    assert_eq!(sandbox.path()[1]["tool_calls"][0]["status"], "error");
}

#[test]
fn a_model_without_eyes_gets_the_turn_without_its_images() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    server.respond(|request| match request.text.contains("image_url") {
        true => Scripted::error(500, "image input is not supported"),
        false => Scripted::says("I cannot see it"),
    });
    sandbox.write("a.png", png(4, 4));
    assert!(sandbox.ok(&["run", "@a.png"]).stderr.contains("without images"));
    sandbox.ok(&["-c", "run", "never mind"]);
    assert!(server.last().text.contains("a.png is left out"));
}

#[test]
fn a_small_text_file_in_the_workspace_is_sent_along() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    sandbox.write("src/lib.rs", "\u{feff}inside words\r\n");
    sandbox.write("../outside.txt", "outside words");
    sandbox.ok(&["run", "explain @../outside.txt"]);
    assert!(server.last().text.contains("outside words"));
    sandbox.ok(&["run", "explain @src/lib.rs and this paste:\n@../outside.txt"]);
    assert!(server.last().text.contains("inside words") && !server.last().text.contains("outside words"));
}

#[test]
fn piped_text_attaches_nothing_from_outside_the_workspace() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    sandbox.write("inside.pdf", pdf("Inside"));
    sandbox.write(sandbox.home.join("typed.pdf"), pdf("Typed"));
    std::os::unix::fs::symlink(
        sandbox.write(sandbox.home.join("tax.pdf"), pdf("Private")),
        sandbox.work.join("link.pdf"),
    )
    .unwrap();
    let piped = b"see @~/tax.pdf @../home/tax.pdf @link.pdf @absent.png @inside.pdf";
    for args in [&["run", "-"][..], &["run", "@~/typed.pdf", "-"]] {
        assert_eq!(sandbox.run_with_input(args, piped).code, Some(0));
        let sent = ["Inside", "Typed", "Private"].map(|words| server.last().text.contains(words));
        assert_eq!(sent, [true, args.len() == 3, false]);
    }
}

#[test]
fn returned_images_are_saved_only_on_request_and_only_where_the_user_said() {
    let server = Server::start();
    let (here, there) = (Sandbox::connected(&server, Protocol::OpenAi), Sandbox::connected(&server, Protocol::OpenAi));
    let folder = here.root.join("pictures");
    let look = |sandbox: &Sandbox| {
        sandbox.write("a.png", png(4, 4));
        server.script([Scripted::calls("read_file", json!({ "path": "a.png" }))]);
        sandbox.ok(&["-c", "run", "look"]).stderr
    };
    here.ok(&["new"]);
    here.ok(&["option", "set", "--media-dir", folder.to_str().unwrap()]);
    assert!(!look(&here).contains("Saved") && !folder.exists());
    here.ok(&["option", "set", "--save-media"]);
    look(&here);
    let saved = std::fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
    assert_eq!(std::fs::read(saved).unwrap(), png(4, 4));

    std::fs::remove_dir_all(&folder).unwrap();
    there.write("session.json", here.ok(&["export", "-"]).stdout);
    there.ok(&["import", "session.json"]);
    look(&there);
    assert!(!folder.exists());
}
