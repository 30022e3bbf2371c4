//! Making what comes from outside fit for the model: web pages, and the results of MCP tools.

use std::io::Write;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use trench_model::Image;
use trench_workspace::{FileError, FittedImage, fit_image, size};

use crate::session::create_private;
use crate::{Call, ToolError};

/// Holds the session's folder, where the file tools can read.
#[derive(Clone)]
pub(super) struct Intake(pub PathBuf);

impl Intake {
    /// As much of `text` as the budget allows. A longer one is saved whole.
    pub fn text(&self, text: &str, call: &Call<'_>) -> String {
        let text = call.agent.route.mask(text);
        // Half: the rest is a search away, and every later request pays for what is shown.
        let room = call.budget() / 2;
        if text.len() <= call.budget() {
            return text;
        }
        let start = &text[..text.floor_char_boundary(room)];
        let start =
            start.rfind('\n').filter(|end| *end > room / 2).map_or(start, |end| &start[..end]);
        let path = self.0.join(format!("{:08x}.txt", fastrand::u32(..)));
        let rest = match create_private(&path).and_then(|mut file| file.write_all(text.as_bytes()))
        {
            Ok(()) => format!("all of it is in {}", path.display()),
            Err(error) => format!("the rest could not be saved: {error}"),
        };
        let (line, whole) = (start.lines().count(), size(text.len() as u64));
        format!("{start}\n[cut at line {line} of {whole}; {rest}]")
    }
}

/// The image in a file's `bytes`, at a size that every vendor takes.
pub fn image(bytes: &[u8]) -> Result<Image, FileError> {
    fit_image(bytes).map(|image| encoded(&image))
}

/// The same for a call's result, without holding up other work.
pub(super) async fn image_for(bytes: Vec<u8>, call: &Call<'_>) -> Result<Image, ToolError> {
    if !call.model().images {
        return Err("This model does not take images.".into());
    }
    Ok(tokio::task::spawn_blocking(move || image(&bytes)).await??)
}

pub(super) fn encoded(image: &FittedImage) -> Image {
    Image { media_type: image.media_type.into(), data: BASE64_STANDARD.encode(&image.bytes).into() }
}
