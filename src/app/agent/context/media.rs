//! Images and PDFs: checked when they are attached, and again on the way into a request, since an imported session
//! can hold anything. One that no provider would take goes as a line of text, and so can never spoil a turn.

use std::collections::{HashMap, HashSet};
use std::io::Cursor;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, bail};
use image::imageops::FilterType;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};
use shuvarie::request::{Block, Media, Request};
use shuvarie::{Attachment, BlobHash, Store, disk};

use super::pdf;
use crate::agent::Interrupt;
use crate::file_access::FileAccess;
use crate::provider::Model;

const LONGEST_SIDE: u32 = 1568;
const MOST_PIXELS: u64 = 100_000_000;
/// JPEG's own limit. Resizing takes memory by the width alone, however thin the image.
const LONGEST_SIDE_READ: u32 = 65_535;
/// As many pixels as are allowed, at four bytes each.
const DECODED_BYTES: u64 = 4 * MOST_PIXELS;
/// Anthropic takes 5 MB, after base64.
const SENT_IMAGE_BYTES: usize = 3_700_000;
/// Past these, providers refuse a document, so it goes as its text.
const SENT_PDF_BYTES: usize = 15 << 20;
const SENT_PDF_PAGES: u64 = 100;
const TOKENS_A_PAGE: u64 = 1500;
const PDF: &str = "application/pdf";
pub const TEXT: &str = "text/plain";

/// Whether a file's name or its first bytes say that it is an image or a PDF.
pub fn is_media(path: &Path, access: &dyn FileAccess) -> bool {
    let by_content = || {
        let mut start = [0; 16];
        let is_read = access.open(path).and_then(|mut file| std::io::Read::read_exact(&mut file, &mut start)).is_ok();
        is_read
            && (start.starts_with(b"%PDF-") || image::guess_format(&start).is_ok_and(|format| format.reading_enabled()))
    };
    is_named_as_media(path) || by_content()
}

pub fn is_named_as_media(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    ["png", "jpg", "jpeg", "gif", "webp", "pdf"].iter().any(|known| extension == *known)
}

/// Reads an image or a PDF, or says why it cannot be attached.
pub fn attach(path: &Path, access: &dyn FileAccess, interrupt: &Interrupt) -> Result<Attachment> {
    let bytes = disk::read(access.open(path)?, shuvarie::limits::ATTACHMENT_BYTES)?;
    attach_bytes(&path.file_name().unwrap_or_default().to_string_lossy(), bytes, interrupt)
}

pub fn attach_bytes(name: &str, bytes: Vec<u8>, interrupt: &Interrupt) -> Result<Attachment> {
    if is_pdf(&bytes) || name.to_lowercase().ends_with(".pdf") {
        pdf::read(&bytes, interrupt)?;
        return Ok(Attachment::new(name, PDF, bytes));
    }
    let image = fit_image(bytes)?;
    Ok(Attachment::new(name, image.format.to_mime_type(), image.bytes))
}

fn is_pdf(bytes: &[u8]) -> bool {
    bytes.starts_with(b"%PDF-")
}

struct Fitted {
    format: ImageFormat,
    bytes: Vec<u8>,
    pixels: u64,
}

/// Decodes the whole image to prove it sound. One that already fits keeps its bytes.
fn fit_image(bytes: Vec<u8>) -> Result<Fitted> {
    let unreadable = "it is not a sound JPEG, PNG, GIF or WebP image";
    let reader = ImageReader::new(Cursor::new(&bytes)).with_guessed_format()?;
    let format = reader.format().context(unreadable)?;
    let mut decoder = reader.into_decoder().context(unreadable)?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > MOST_PIXELS {
        bail!("it has {width}×{height} pixels, and the limit is {} million", MOST_PIXELS / 1_000_000);
    }
    if width.max(height) > LONGEST_SIDE_READ || decoder.total_bytes() > DECODED_BYTES {
        let most = DECODED_BYTES / 1_000_000;
        bail!("it has {width}×{height} pixels, and the limits are {LONGEST_SIDE_READ} a side and {most} MB decoded");
    }
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut image = DynamicImage::from_decoder(decoder).context(unreadable)?;
    let is_large = width.max(height) > LONGEST_SIDE;
    if is_large {
        image = image.resize(LONGEST_SIDE, LONGEST_SIDE, FilterType::Triangle);
    }
    let pixels = u64::from(image.width()) * u64::from(image.height());
    if !is_large && orientation == Orientation::NoTransforms && bytes.len() <= SENT_IMAGE_BYTES {
        return Ok(Fitted { format, bytes, pixels });
    }
    image.apply_orientation(orientation);
    let encoded = |image: &DynamicImage, format| {
        let mut bytes = Cursor::new(Vec::new());
        image.write_to(&mut bytes, format).map(|()| Fitted { format, bytes: bytes.into_inner(), pixels })
    };
    // Screenshots stay sharp as PNG; photographs would not fit.
    let lossless = (format != ImageFormat::Jpeg).then(|| encoded(&image, ImageFormat::Png)).transpose()?;
    match lossless.filter(|lossless| lossless.bytes.len() <= SENT_IMAGE_BYTES) {
        Some(lossless) => Ok(lossless),
        None => Ok(encoded(&image.to_rgb8().into(), ImageFormat::Jpeg)?),
    }
}

/// What a model can be sent besides text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Takes {
    Nothing,
    Images,
    ImagesAndPdfs,
}

/// What a session's models are sent in the place of its attachments.
#[derive(Default)]
pub struct Rendered(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// So that each attachment is decoded once a session and not once a request.
    blocks: HashMap<(BlobHash, String, Takes), Block>,
    /// The models that have refused images, by their full names.
    refusing: HashSet<String>,
}

impl Rendered {
    pub fn block(&self, attachment: &Attachment, model: &Model, store: &Store, interrupt: &Interrupt) -> Block {
        let takes = if self.known().refusing.contains(&model.to_string()) {
            Takes::Nothing
        } else if model.takes_pdfs() {
            Takes::ImagesAndPdfs
        } else {
            Takes::Images
        };
        let key = (attachment.hash, attachment.name.clone(), takes);
        if let Some(block) = self.known().blocks.get(&key) {
            return block.clone();
        }
        let left_out = |error: anyhow::Error| Block::Text(format!("[{} is left out: {error}.]", attachment.name));
        match render(attachment, takes, store, interrupt) {
            // These may pass, so the next request tries again.
            Err(error) if interrupt.is_fired() || error.is::<shuvarie::Error>() || error.is::<std::io::Error>() => {
                left_out(error)
            }
            block => self.known().blocks.entry(key).or_insert(block.unwrap_or_else(left_out)).clone(),
        }
    }

    /// `model` has refused `request` for its media. Returns whether leaving them out is worth a try.
    pub fn leave_out_for(&self, model: &Model, request: &Request) -> bool {
        let mut blocks = request.messages.iter().flat_map(|message| &message.blocks);
        let refusing = &mut self.known().refusing;
        if blocks.any(|block| matches!(block, Block::Media(_))) && refusing.insert(model.to_string()) {
            return true;
        }
        // Leaving the media out did not help, so they were not the cause.
        refusing.remove(&model.to_string());
        false
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn render(attachment: &Attachment, takes: Takes, store: &Store, interrupt: &Interrupt) -> Result<Block> {
    let bytes = store.attachment(attachment)?.context("only its name was kept")?;
    let as_text = |text: &str| Block::Text(format!("<file name={:?}>\n{}\n</file>", attachment.name, text.trim_end()));
    let as_media =
        |media_type, bytes: &[u8], tokens| Block::Media(Media::new(&attachment.name, media_type, bytes, tokens));
    if attachment.media_type == PDF || is_pdf(&bytes) {
        let pdf = pdf::read(&bytes, interrupt)?;
        if takes == Takes::ImagesAndPdfs && pdf.pages <= SENT_PDF_PAGES && bytes.len() <= SENT_PDF_BYTES {
            return Ok(as_media(PDF, &bytes, pdf.pages * TOKENS_A_PAGE));
        }
        return if pdf.text.is_empty() { bail!("it has no text that can be read") } else { Ok(as_text(&pdf.text)) };
    }
    if !attachment.is_image() {
        return Ok(as_text(std::str::from_utf8(&bytes).ok().context("it is not text, an image or a PDF")?));
    }
    if takes == Takes::Nothing {
        bail!("this model does not take images");
    }
    let image = fit_image(bytes)?;
    // Anthropic's rule of thumb; the others count fewer.
    Ok(as_media(image.format.to_mime_type(), &image.bytes, image.pixels.div_ceil(750)))
}
