//! `@` mentions: the files to choose from, and the images that go along with a prompt.
//!
//! Other files are only named. The model reads them with its tools, which mask secrets and keep to
//! a budget.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use trench_model::{Content, Image};
use trench_workspace::{Project, Tree, fit_image, read_bytes};

use super::prompt::mention;
use super::widgets::menu::Item;

/// Past this many, a project's other files can be typed but are not offered.
const MAX_FILES: usize = 100_000;
const IMAGE_ENDINGS: [&str; 5] = [".png", ".jpg", ".jpeg", ".gif", ".webp"];

pub fn files(project: &Project) -> Arc<[Item]> {
    let tree = Tree { project, base: &project.root, glob: None, skip: &|_| false, stop: &|| false };
    tree.names(MAX_FILES).unwrap_or_default().into_iter().map(|name| Item::new(name, "")).collect()
}

/// The prompt `text` with the images that it mentions.
pub fn attach(text: &str, project: &Project, takes_images: bool) -> Result<Content> {
    let mut content = Content::from(text);
    for name in mentioned(text).filter(|name| is_image_name(name)) {
        let Some(path) = project.resolve(name.as_ref()).ok().filter(|path| path.is_file()) else {
            continue;
        };
        ensure!(takes_images, "This model takes no images. Leave out {name}, or use /model.");
        let image = read_bytes(&path).and_then(|bytes| fit_image(&bytes));
        let image = image.with_context(|| format!("Cannot attach {name}"))?;
        let data = base64::prelude::BASE64_STANDARD.encode(image.bytes).into();
        content.images.push(Image { media_type: image.media_type.to_owned(), data });
    }
    Ok(content)
}

/// The mention for an image that was dropped on the terminal, which pastes its quoted path.
pub fn dropped_image(paste: &str) -> Option<String> {
    let path = paste.trim().trim_matches(['\'', '"']);
    let path = (path.starts_with('/') && is_image_name(path)).then(|| path.replace("\\ ", " "))?;
    std::path::Path::new(&path).is_file().then(|| mention(&path) + " ")
}

fn mentioned(text: &str) -> impl Iterator<Item = &str> {
    let starts_word = |at: &usize| text[..*at].chars().next_back().is_none_or(char::is_whitespace);
    text.match_indices('@').map(|(at, _)| at).filter(starts_word).filter_map(|at| {
        let rest = &text[at + 1..];
        match rest.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => Some(rest.split(char::is_whitespace).next()?.trim_end_matches(['.', ',', '?', ':'])),
        }
    })
}

fn is_image_name(name: &str) -> bool {
    let name = name.to_lowercase();
    IMAGE_ENDINGS.iter().any(|ending| name.ends_with(ending))
}
