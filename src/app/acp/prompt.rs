//! From the blocks that an editor sends to a prompt's text and files.

use std::path::Path;

use agent_client_protocol_schema::v1::{ContentBlock, EmbeddedResourceResource as Resource};
use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Url;

use crate::error::misuse;
use crate::host::Enclosed;

/// A link to a file becomes a mention, so that it is attached under the same rules as in the terminal.
pub fn read(blocks: Vec<ContentBlock>, folder: &Path) -> Result<(String, Vec<Enclosed>)> {
    let mut text = String::new();
    let mut enclosed = Vec::new();
    for block in blocks {
        let (words, file) = match block {
            ContentBlock::Text(block) => (block.text, None),
            ContentBlock::ResourceLink(link) => {
                (path_of(&link.uri, folder).map_or(link.uri, |path| format!("@\"{path}\"")), None)
            }
            ContentBlock::Image(image) => ("[image]".to_owned(), Some(media("image".to_owned(), &image.data)?)),
            ContentBlock::Resource(embedded) => {
                let named = |uri: String| path_of(&uri, folder).unwrap_or(uri);
                let file = match embedded.resource {
                    Resource::TextResourceContents(file) => Enclosed::Text { name: named(file.uri), text: file.text },
                    Resource::BlobResourceContents(file) => media(named(file.uri), &file.blob)?,
                    _ => return Err(unsupported()),
                };
                let (Enclosed::Text { name, .. } | Enclosed::Media { name, .. }) = &file;
                (name.clone(), Some(file))
            }
            _ => return Err(unsupported()),
        };
        if !text.is_empty() && !text.ends_with(char::is_whitespace) && !words.starts_with(char::is_whitespace) {
            text.push(' ');
        }
        text.push_str(&words);
        enclosed.extend(file);
    }
    Ok((text, enclosed))
}

fn unsupported() -> anyhow::Error {
    misuse("the prompt holds something that cannot be sent", "send text, images, files and links only")
}

fn media(name: String, encoded: &str) -> Result<Enclosed> {
    let bytes =
        BASE64_STANDARD.decode(encoded).map_err(|_| misuse(format!("{name} is not Base64"), "attach it again"))?;
    Ok(Enclosed::Media { name, bytes })
}

/// Relative, if it is inside `folder`. Zed marks a selection as `#L7:9`, which becomes `:7-9`.
fn path_of(uri: &str, folder: &Path) -> Option<String> {
    let url = Url::parse(uri).ok().filter(|url| url.scheme() == "file")?;
    let path = url.to_file_path().ok()?;
    let lines = url.fragment().and_then(|fragment| fragment.strip_prefix('L'));
    let lines = lines.map(|lines| format!(":{}", lines.replace(':', "-").replace('L', ""))).unwrap_or_default();
    Some(format!("{}{lines}", path.strip_prefix(folder).unwrap_or(&path).display()))
}
