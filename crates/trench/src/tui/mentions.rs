//! `@` mentions: the files to choose from, and what goes along with a prompt that names one.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use trench_agent::Agent;
use trench_model::Content;
use trench_workspace::{Project, Text, Tree, read_bytes};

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
        let Some(path) = project.resolve(name).ok().filter(|path| path.is_file()) else {
            continue;
        };
        ensure!(takes_images, "This model takes no images. Leave out {name}, or use /model.");
        let image = read_bytes(&path).and_then(|bytes| trench_agent::image(&bytes));
        content.images.push(image.with_context(|| format!("Cannot attach {name}"))?);
    }
    Ok(content)
}

/// Gives the model the project's text files that `text` mentions, as far as they fit in the room
/// of one result. It reads the others itself, in parts.
pub fn tell_of_files(text: &str, project: &Project, agent: &mut Agent) {
    let (mut room, mut seen) = (agent.result_budget() as u64, std::collections::HashSet::new());
    for name in mentioned(text).filter(|name| !is_image_name(name) && seen.insert(*name)) {
        if let Ok(path) = project.resolve(name)
            && path.starts_with(&project.root)
            && path.metadata().is_ok_and(|file| file.len() <= room)
            && let Ok(bytes) = read_bytes(&path)
            && let Ok(text) = Text::new(&bytes)
        {
            room = room.saturating_sub(bytes.len() as u64);
            let text = agent.mask_file(&path, text.view());
            agent.tell(&format!("The user attached {name}:\n{text}"));
        }
    }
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
            None => {
                Some(rest.split(char::is_whitespace).next()?.trim_end_matches(['.', ',', '?', ':']))
            }
        }
    })
}

fn is_image_name(name: &str) -> bool {
    let name = name.to_lowercase();
    IMAGE_ENDINGS.iter().any(|ending| name.ends_with(ending))
}
